import numpy as np
import pytest
import SimpleITK as sitk

import dicom_samples as samples
from adaptreg.files.dicom.series import read_series, read_series_header
from adaptreg.files.dicom.series_out import write_series
from adaptreg.files.itk import grid_of
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from dicom_checks import dciodvfy_errors


@pytest.mark.parametrize(
    ("modality", "scale", "offset"), [("CT", 1, 0), ("MR", 1, 1000), ("MR", 1e-3, 1), ("MR", 50, 5e4)]
)
def test_the_warped_image_is_a_valid_series_in_the_fixed_frame(tmp_path, modality, scale, offset):
    noise = samples.noise(direction=rigid_matrix((12, -31, 7))[:3, :3])
    samples.write_image_series(tmp_path / "fixed", noise, "MR")
    fixed, values = read_series_header(tmp_path / "fixed"), noise.values * float(scale) + offset
    write_series(tmp_path / "out", Volume(values, fixed.grid), fixed)
    found = read_series(tmp_path / "out")
    assert (found.modality, found.frame_uid, found.study_uid) == (modality, fixed.frame_uid, fixed.study_uid)
    assert found.series_uid != fixed.series_uid and "Deformed" in found.description
    by_itk = sitk.ReadImage([str(file) for file in found.files])
    assert grid_of(by_itk).same_as(noise.grid)
    for read in (found.volume.values, sitk.GetArrayFromImage(by_itk)):
        np.testing.assert_allclose(read, values, atol=0.05 * scale)
    assert dciodvfy_errors(found.files[0]) == []

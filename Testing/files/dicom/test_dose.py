import numpy as np
import pytest
from pydicom import dcmread, uid

import dicom_samples as samples
from adaptreg.errors import InputError
from adaptreg.files.dicom.dose import dose_grid, read_dose, write_dose
from adaptreg.files.dicom.series import read_series_header
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from dicom_checks import dciodvfy_errors, itk_voxels, plastimatch


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    oblique = samples.noise(direction=rigid_matrix((12, 4, 0))[:3, :3])
    samples.write_image_series(folder := tmp_path_factory.mktemp("mr"), oblique, "MR")
    return read_series_header(folder)


def ramp_on(grid):
    return samples.ramp_gy(samples.voxel_centres(grid))


def turned(angles=(0, 0, 0), mirror=1):
    return Grid.centred((9, 7, 6), (2, 3, 4), (10, -20, 30), rigid_matrix(angles)[:3, :3] * (1, 1, mirror))


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("angles", [(0, feet_first, roll) for feet_first in (0, 180) for roll in (0, 90, 180, 270)])
def test_every_orientation_gives_the_same_dose(tmp_path, series, angles, mirror, absolute):
    grid = turned(angles, mirror)
    made = samples.ramp_dose(series.header, grid)
    if absolute:
        made.GridFrameOffsetVector = samples.strings(samples.voxel_centres(grid)[:, 0, 0, 2])
    found = read_dose(samples.save(tmp_path / "RD", made), series).volume
    np.testing.assert_allclose(found.values, ramp_on(found.grid), atol=1e-4)
    assert found.grid.upright().same_as(grid.upright())


def test_uneven_frames_lie_at_their_true_positions(tmp_path, series):
    made = samples.ramp_dose(series.header, turned(), [0, 5, 10, 15, 22, 29])
    found = read_dose(samples.save(tmp_path / "RD", made, preamble=False), series).volume
    np.testing.assert_allclose(found.values[1:-2], ramp_on(found.grid)[1:-2], atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"FrameOfReferenceUID": uid.generate_uid()}, "another frame of reference"),
        ({"PatientID": "P2"}, "--different-patients"),
        ({"PixelData": b""}, "no pixels"),
        ({"DoseGridScaling": None}, "Scaling"),
        ({"GridFrameOffsetVector": [0, 4, 8]}, "offsets"),
        ({"GridFrameOffsetVector": [7, 8, 9, 10, 11, 12]}, "offsets"),
        ({"Modality": "RTPLAN"}, "no DICOM dose"),
    ],
)
def test_a_dose_that_cannot_be_trusted_is_refused(tmp_path, series, changes, cause):
    made = samples.ramp_dose(series.header, turned())
    made.update(changes)
    with pytest.raises(InputError, match=cause):
        read_dose(samples.save(tmp_path / "RD", made), series)


@pytest.mark.parametrize("covers", [None, "PLAN", "BEAM"])
def test_a_written_dose_is_labelled_valid_and_read_alike_by_plastimatch(tmp_path, series, covers):
    made = samples.ramp_dose(series.header, turned())
    if covers == "BEAM":
        group = samples.dataset(
            ReferencedFractionGroupNumber=1, ReferencedBeamSequence=[samples.dataset(ReferencedBeamNumber=2)]
        )
        made.DoseSummationType, made.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence = covers, [group]
    source = covers and read_dose(samples.save(tmp_path / "RD", made), series)
    grid = dose_grid(series.grid, 2.5)
    write_dose(path := tmp_path / "out.dcm", Volume(ramp_on(grid), grid), series, source)
    written = dcmread(path)
    assert written.SpatialTransformOfDose == "NON_RIGID" and "Deformed" in written.DoseComment
    assert (written.DoseType, written.DoseSummationType) == ("EFFECTIVE" if covers else "PHYSICAL", covers or "PLAN")
    assert written.FrameOfReferenceUID == series.frame_uid and written.ImageOrientationPatient == [1, 0, 0, 0, 1, 0]
    assert dciodvfy_errors(path) == []
    plastimatch("convert", "--input", path, "--output-dose-img", tmp_path / "dose.mha")
    values, points_mm = itk_voxels(tmp_path / "dose.mha")
    np.testing.assert_allclose(values, samples.ramp_gy(points_mm), atol=1e-3)


@pytest.mark.parametrize("offset_gy", [0, -31])
def test_a_dose_on_a_mirrored_grid_comes_back_even_if_it_is_a_difference(tmp_path, series, offset_gy):
    grid = turned((10, 20, 30), mirror=-1)
    write_dose(tmp_path / "RD", Volume(ramp_on(grid) + offset_gy, grid), series)
    found = read_dose(tmp_path, series).volume
    np.testing.assert_allclose(found.values, ramp_on(found.grid) + offset_gy, atol=1e-3)

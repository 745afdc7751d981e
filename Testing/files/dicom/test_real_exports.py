"""Exports of real planning systems, from the benchmark data."""

import csv
import tarfile

import numpy as np
import pytest

from adaptreg.errors import InputError
from adaptreg.files.dicom.dose import read_dose
from adaptreg.files.dicom.registration import read_rigid_registration
from adaptreg.files.dicom.series import read_series, read_series_header
from adaptreg.files.dicom.structures_in import read_structure_set
from adaptreg.files.dicom.structures_out import write_structure_set
from adaptreg.files.volumes import read_volume
from adaptreg.geometry.rigid import rigid_matrix
from dicom_checks import dciodvfy_errors, dice, on_grid
from dicom_samples import voxel_centres


@pytest.fixture(scope="module")
def export(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")

    def export(name):
        if not (folder / name).exists():
            with tarfile.open(shared_data / "dicom" / f"{name.split('/')[0]}.tar.xz") as archive:
                archive.extractall(folder, filter="data")
        return folder / name

    return export


@pytest.mark.parametrize(("name", "scan"), [("neck_planning", "neck_ct"), ("neck_daily_mr", "neck_mr_2")])
def test_a_series_equals_its_nifti_copy(export, shared_data, name, scan):
    found, expected = read_series(export(name)).volume, read_volume(shared_data / "cases" / "scans" / f"{scan}.nii.gz")
    assert found.grid.same_as(expected.grid, tolerance_mm=0.01)
    assert np.array_equal(found.values, expected.values)


@pytest.mark.parametrize("name", ["neck_planning", "phantom_mmro", "uneven_slices", "vendor_structures/oncentra"])
def test_volumes_agree_with_plastimatch_and_survive_writing(export, shared_data, tmp_path, name):
    with (shared_data / "dicom" / "roi_volumes.csv").open() as file:
        expected = {row["roi"]: float(row["cc"]) for row in csv.DictReader(file) if row["set"] == name}
    series = read_series_header(export(name))
    structures = read_structure_set(export(name), series)
    assert {s.name: s.volume_cc for s in structures if s.occupancy} == pytest.approx(expected, rel=0.01)
    write_structure_set(tmp_path / "RS", structures, series)
    for before, after in zip(structures, read_structure_set(tmp_path / "RS", series), strict=True):
        assert (before.name, before.colour, before.kind) == (after.name, after.colour, after.kind)
        np.testing.assert_allclose(after.points_mm, before.points_mm, atol=1e-3)
        if before.occupancy:
            box = before.occupancy.grid.padded(2)
            assert dice(on_grid(before.mask, box), on_grid(after.mask, box)) > 0.995
    assert dciodvfy_errors(tmp_path / "RS") == []


@pytest.mark.parametrize(
    ("vendor", "rois", "solid"), [("monaco", 5, 5), ("raystation", 5, 4), ("eclipse", 16, 6), ("breast", 10, 9)]
)
def test_structure_sets_are_read_without_their_images(export, vendor, rois, solid):
    structures = read_structure_set(export(f"vendor_structures/{vendor}"))
    assert (len(structures), sum(s.volume_cc > 0 for s in structures)) == (rois, solid)


def test_the_ramp_doses_read_alike_in_every_orientation(export):
    ramps = list(export("vendor_structures/doses").glob("ramp_*"))
    assert len(ramps) == 8
    for dose in (read_dose(path).volume for path in ramps):
        np.testing.assert_allclose(dose.values, 100 + voxel_centres(dose.grid) @ (0.01, 0.02, 0.04), atol=1e-3)
    with pytest.raises(InputError, match="no pixels"):
        read_dose(export("vendor_structures/doses/no_pixels.dcm"))


def test_the_phantoms_registration_lays_the_mr_on_the_ct(export):
    folder = export("phantom_mmro")
    ct, mr = read_series(folder, "CT"), read_series(folder, "MR")
    mr_to_ct = read_rigid_registration(folder, mr, ct)
    np.testing.assert_allclose(mr_to_ct, rigid_matrix((0, 0, -5)), atol=1e-5)
    indices = np.random.default_rng(0).integers(0, mr.grid.size, (50_000, 3))

    def agreement(matrix):
        landed = (ct.grid.mm_to_index @ matrix @ mr.grid.index_to_mm) @ np.vstack([indices.T, np.ones(len(indices))])
        in_ct = ct.volume.values[tuple(landed[:3].T.round().astype(int).clip(0, np.add(ct.grid.size, -1)).T[::-1])]
        return abs(np.corrcoef(in_ct, mr.volume.values[tuple(indices.T[::-1])])[0, 1])

    assert agreement(mr_to_ct) > max(agreement(np.eye(4)), agreement(np.linalg.inv(mr_to_ct)))


def test_the_tilted_head_and_the_enhanced_files(export):
    steps, tilt = read_series(export("gantry_tilt")).notes
    assert "1.08 to 7.00 mm" in steps and "18.5 degrees" in tilt
    assert read_series(export("enhanced/enhanced_ct.dcm")).volume.values.shape == (2, 512, 512)
    with pytest.raises(InputError, match="no positions"):
        read_series(export("enhanced/enhanced_mr_no_geometry.dcm"))

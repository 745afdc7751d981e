import errno
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pydicom import dcmread, uid

import dicom_samples as samples
from adaptreg.files.dicom.series import read_series_header
from adaptreg.files.dicom.structures_in import read_structure_set
from adaptreg.files.dicom.structures_out import write_structure_set
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume
from dicom_checks import dciodvfy_errors, dice, itk_voxels, on_grid, plastimatch

RED = (1.0, 0.0, 0.0)
UNEVEN = np.cumsum([-32] + [5] * 7 + [7] * 4)


def image(folder, angles=(0, 0, 0), heights_mm=None, size=(48, 40, 12)):
    grid = Grid.centred(size, (1, 1.25, 3), (0, 0, 0), rigid_matrix(angles)[:3, :3])
    origins = None if heights_mm is None else samples.voxel_centres(grid)[6, 0, 0] + np.outer(heights_mm, (0, 0, 1))
    samples.write_image_series(folder, Volume(np.zeros(grid.shape), grid), origins_mm=origins)
    return read_series_header(folder)


def shell(grid, outer_mm=15.0, inner_mm=7.0):
    radius = np.linalg.norm(samples.voxel_centres(grid), axis=-1)
    soft = (0.5 + np.minimum(outer_mm - radius, radius - inner_mm)).clip(0, 1).astype(np.float32)
    return Structure("shell", RED, Volume(soft, grid))


def written(path, structures, fixed):
    write_structure_set(path, structures, fixed)
    return dcmread(path)


def points_of(contour):
    return np.array(contour.ContourData, float).reshape(-1, 3)


@pytest.mark.parametrize(
    ("angles", "heights"),
    [((0, 0, 0), None), ((12, -31, 7), None), ((0, 90, 90), None), ((0, 0, 0), UNEVEN), ((18, 0, 0), UNEVEN)],
)
def test_contours_lie_on_the_slices_that_they_name_and_come_back(tmp_path, angles, heights):
    fixed = image(tmp_path / "mr", angles, heights)
    contours = written(tmp_path / "RS", [shell(fixed.grid)], fixed).ROIContourSequence[0].ContourSequence
    slices = {one.SOPInstanceUID: one for one in map(dcmread, fixed.files)}
    for contour in contours:
        own, points = slices[contour.ContourImageSequence[0].ReferencedSOPInstanceUID], points_of(contour)
        normal = np.cross(*np.array(own.ImageOrientationPatient, float).reshape(2, 3))
        assert np.abs((points - np.array(own.ImagePositionPatient, float)) @ normal).max() < 0.002
        assert np.abs(np.linalg.norm(points, axis=1)[:, None] - (15, 7)).min(1).max() < 0.6
    assert len({c.ContourImageSequence[0].ReferencedSOPInstanceUID for c in contours}) == len(contours) > 4
    (once,) = read_structure_set(tmp_path / "RS", fixed)
    write_structure_set(tmp_path / "again", [once], fixed)
    (twice,) = read_structure_set(tmp_path / "again", fixed)
    assert dice(on_grid(once.mask, fixed.grid), on_grid(twice.mask, fixed.grid)) > 0.995
    assert dciodvfy_errors(tmp_path / "RS") == []


def awkward_masks(grid):
    masks = np.zeros((4, *grid.shape), bool)
    masks[0] = shell(grid).mask.values | shell(grid, 3, -1).mask.values
    masks[1, 0, :6, :5] = masks[1, -1, -3:, -9:] = True
    masks[2, 5, 20, 20] = True
    masks[3, 4:6, 2:-2, 2:-2] = np.random.default_rng(0).random((2, 36, 44)) < 0.7
    return [Structure(f"mask{n}", RED, Volume(mask, grid).trimmed()) for n, mask in enumerate(masks)]


@pytest.mark.parametrize("angles", [(0, 0, 0), (12, -31, 7)])
def test_a_mask_comes_back_identical(tmp_path, angles):
    fixed = image(tmp_path / "mr", angles)
    write_structure_set(tmp_path / "RS", masks := awkward_masks(fixed.grid), fixed)
    for before, after in zip(masks, read_structure_set(tmp_path / "RS", fixed), strict=True):
        np.testing.assert_array_equal(on_grid(after.mask, fixed.grid), on_grid(before.mask, fixed.grid))


def test_plastimatch_reads_the_same_masks(tmp_path):
    fixed = image(tmp_path / "ct")
    write_structure_set(tmp_path / "RS.dcm", masks := [shell(fixed.grid), *awkward_masks(fixed.grid)], fixed)
    plastimatch("convert", "--input", tmp_path / "RS.dcm", "--referenced-ct", fixed.path, "--output-prefix", tmp_path)
    for structure in masks:
        values, _ = itk_voxels(tmp_path / f"{structure.name}.mha")
        np.testing.assert_array_equal(values > 0, on_grid(structure.mask, fixed.grid))


@pytest.mark.parametrize("names", [["Rückenmark", "PTV_70/35", "<b>", "=1+1", "PTV_70/35"], ["脊髄", "Łódź"]])
def test_names_colours_types_and_order_carry_over(tmp_path, names):
    fixed = image(tmp_path / "mr")
    structures = [replace(shell(fixed.grid), name=name, colour=(0.2, 1, 0), kind="PTV") for name in names]
    structures += [
        Structure("empty", RED, None),
        Structure("iso", RED, None, "ISOCENTER", points_mm=np.array([[1.5, -2, 3.25]])),
        Structure("wire", RED, None, "MARKER", lines_mm=(np.array([[0, 0, 0.5], [4, 5, 6]]),)),
    ]
    made = written(tmp_path / "RS", structures, fixed)
    found = read_structure_set(tmp_path / "RS", fixed)
    assert [(s.name, s.colour, s.kind) for s in found] == [(s.name, s.colour, s.kind) for s in structures]
    assert found[-2].points_mm.tolist() == [[1.5, -2, 3.25]] and found[-1].lines_mm[0][1].tolist() == [4, 5, 6]
    assert made.ApprovalStatus == "UNAPPROVED"
    assert {roi.ROIGenerationAlgorithm for roi in made.StructureSetROISequence} == {"AUTOMATIC"}
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert made[keyword].value == fixed.header[keyword].value
    assert made.SeriesInstanceUID != fixed.series_uid and made.SOPInstanceUID not in fixed.instance_uids
    assert dciodvfy_errors(tmp_path / "RS") == []


def test_text_that_dicom_cannot_hold_is_made_to_fit(tmp_path):
    fixed = image(tmp_path / "mr")
    structures = [Structure(name, RED, None, "my type!") for name in ("a\\b\nc", "x" * 80, "髄" * 80)]
    made = written(tmp_path / "RS", structures, fixed)
    assert [roi.ROIName for roi in made.StructureSetROISequence] == ["a/b c", "x" * 64, "髄" * 21]
    assert dciodvfy_errors(tmp_path / "RS") == []


def test_a_structure_that_was_cut_off_says_so(tmp_path):
    fixed = image(tmp_path / "mr")
    whole, past_the_end = shell(fixed.grid), Volume(np.ones((4, 3, 3), bool), fixed.grid.box((5, 5, -1), (8, 8, 3)))
    structures = [whole, replace(whole, share_cut_off=0.4), Structure("long", RED, past_the_end)]
    rois = written(tmp_path / "RS", structures, fixed).StructureSetROISequence
    assert [roi.ROIDescription[:12] for roi in rois] == ["Deformed by ", "CUT OFF: 40%", "CUT OFF: 25%"]


def test_a_structure_on_another_grid_is_resampled(tmp_path):
    fixed = image(tmp_path / "mr", (12, -31, 7))
    write_structure_set(tmp_path / "RS", [shell(Grid.centred((44, 44, 44), 0.8))], fixed)
    (found,) = read_structure_set(tmp_path / "RS", fixed)
    assert dice(on_grid(found.mask, fixed.grid), shell(fixed.grid).mask.values) > 0.99


def test_a_speck_between_thick_slices_survives(tmp_path):
    fixed = image(tmp_path / "ct", heights_mm=UNEVEN)
    fine = Grid.centred((1, 1, 1), 0.3, (3.2, 1.4, -3.4))
    boxes = [fine, *(fixed.grid.box((9, 9, k), (10, 10, k + 1)) for k in (5, 6, 7))]
    specks = [Structure("speck", RED, Volume(np.ones((1, 1, 1), bool), box)) for box in boxes]
    for roi, box in zip(written(tmp_path / "RS", specks, fixed).ROIContourSequence, boxes, strict=True):
        (contour,) = roi.ContourSequence
        assert np.linalg.norm(points_of(contour).mean(0) - box.origin_mm) < 2.7


def test_a_contour_may_pass_64_kilobytes(tmp_path):
    fixed = image(tmp_path / "ct", size=(120, 120, 2))
    comb = np.zeros(fixed.grid.shape, bool)
    comb[0, ::2] = comb[0, :, 0] = True
    made = written(tmp_path / "RS", [Structure("comb", RED, Volume(comb, fixed.grid))], fixed)
    data = made.ROIContourSequence[0].ContourSequence[0].get_item("ContourData").value
    assert made.file_meta.TransferSyntaxUID == uid.ImplicitVRLittleEndian
    assert len(data) > 2**16 and max(map(len, data.split(b"\\"))) <= 16
    np.testing.assert_array_equal(on_grid(read_structure_set(tmp_path / "RS", fixed)[0].mask, fixed.grid), comb)


def test_a_contour_on_an_enhanced_image_names_its_frame(tmp_path):
    volume = samples.noise()
    fixed = read_series_header(
        samples.save(tmp_path / "ct", samples.enhanced_image(samples.image_slices(volume)[::-1]))
    )
    dot = Structure("dot", RED, Volume(np.ones((1, 2, 2), bool), volume.grid.box((3, 3, 1), (5, 5, 2))))
    (contour,) = written(tmp_path / "RS", [dot], fixed).ROIContourSequence[0].ContourSequence
    assert contour.ContourImageSequence[0].ReferencedFrameNumber == 7
    assert dciodvfy_errors(tmp_path / "RS") == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported_as_one(tmp_path):
    fixed = image(tmp_path / "mr")
    with pytest.raises(OSError) as raised:
        write_structure_set("/dev/full", [shell(fixed.grid)], fixed)
    assert raised.value.errno == errno.ENOSPC

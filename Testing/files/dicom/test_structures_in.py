import numpy as np
import pytest
from pydicom import uid

import dicom_samples as samples
from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import find_structure_set
from adaptreg.files.dicom.series import read_series_header
from adaptreg.files.dicom.structures_in import read_structure_set
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from dicom_checks import on_grid
from dicom_samples import circle

GRID = Grid((40, 40, 12), (1, 1, 2), (-19.5, -19.5, 0))
BLANK = Volume(np.zeros(GRID.shape), GRID)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    samples.write_image_series(folder := tmp_path_factory.mktemp("ct"), BLANK)
    return read_series_header(folder)


@pytest.fixture
def read(tmp_path, series):
    def read(rois, on=series, **options):
        return read_structure_set(samples.save(tmp_path / "RS", samples.structure_set(on.header, rois)), on, **options)

    return read


def rod(heights_mm, radius_mm=8.0, x_mm=0.0):
    return [circle((x_mm, 0, z), radius_mm) for z in heights_mm]


def soft_cc(structure):
    return structure.occupancy.values.sum() * structure.occupancy.grid.voxel_cc


def rod_cc(length_mm, radius_mm=8.0):
    return pytest.approx(np.pi * radius_mm**2 * length_mm / 1000, rel=0.01)


@pytest.mark.parametrize("preamble", [True, False])
def test_rois_are_matched_by_number(tmp_path, series, preamble):
    line = [[0, 0, 0], [1, 2, 3], [5, 5, 9]]
    rois = {"Rückenmark": rod([2, 4]), "iso": [("POINT", [1, 2, 3])], "empty": [], "wire": [("OPEN_NONPLANAR", line)]}
    made = samples.structure_set(series.header, rois, {"iso": "ISOCENTER", "wire": "MARKER"})
    cord, iso, empty, wire = found = read_structure_set(samples.save(tmp_path / "RS", made, preamble=preamble), series)
    assert [s.name for s in found] == list(rois)
    assert [s.kind for s in found] == ["ORGAN", "ISOCENTER", "ORGAN", "MARKER"]
    assert [s.colour for s in found] == [(1, green, 0) for green in (0, 0.2, 0.4, 0.6)]
    assert soft_cc(cord) == rod_cc(4)
    assert iso.points_mm.tolist() == [[1, 2, 3]] and wire.lines_mm[0].tolist() == line
    assert iso.occupancy is empty.occupancy is wire.occupancy is None


def test_holes_follow_the_even_odd_rule_however_they_are_written(read):
    outer, hole, island = (circle((0, 0.5, 4), radius, 120) for radius in (15, 9, 3.2))
    ajar = np.array([0, 0.02, 0])
    found = read(
        {
            "nested": [outer, hole, island],
            "xor": [("CLOSEDPLANAR_XOR", ring) for ring in (island, outer, hole)],
            "keyhole": [np.vstack([outer, outer[:1], hole[:1], hole[::-1]]), island],
            "ajar": [
                np.vstack(
                    [outer[:1] + ajar, outer[1:], outer[:1] - ajar, hole[:1] - ajar, hole[:0:-1], hole[:1] + ajar]
                ),
                island,
            ],
            "doubled": [outer, hole, island, outer],
        }
    )
    radius = np.linalg.norm(samples.voxel_centres(GRID) - (0, 0.5, 4), axis=-1)[2]
    clear = np.abs(radius[..., None] - (15, 9, 3.2)).min(-1) > 0.05
    for structure in found:
        mask = on_grid(structure.mask, GRID)
        np.testing.assert_array_equal(mask[2][clear], ((radius < 15) ^ (radius < 9) ^ (radius < 3.2))[clear])
        assert mask.sum() == mask[2].sum()


def test_contours_past_the_image_are_kept_whole(read):
    (found,) = read({"long": rod(range(-10, 40, 2), x_mm=18)})
    assert soft_cc(found) == rod_cc(50)


def test_a_contour_smaller_than_a_pixel_survives(read):
    (found,) = read({"seed": rod([6], 0.2)})
    (centre,) = samples.voxel_centres(GRID)[on_grid(found.mask, GRID)]
    assert np.linalg.norm(centre - (0, 0, 6)) < 0.8


def test_parts_that_lie_apart_stay_apart(read):
    (found,) = read({"two": rod([2, 4, 14, 16])})
    assert np.flatnonzero(on_grid(found.mask, GRID).any(axis=(1, 2))).tolist() == [1, 2, 7, 8]


@pytest.mark.parametrize(
    "heights", [np.arange(10.0), np.arange(1, 13, 3.0), np.arange(0, 20, 4.0), np.arange(1, 9, 2.0)]
)
def test_contours_drawn_on_other_slices_keep_their_volume(read, heights):
    notes = []
    (found,) = read({"rod": rod(heights)}, notes=notes)
    assert soft_cc(found) == rod_cc(len(heights) * (heights[1] - heights[0]))
    assert "rod" in notes[0]


def test_oblique_contours_are_read_with_or_without_an_image(tmp_path, series):
    turn = rigid_matrix((40, -70, 10), (0, 0, 10))
    made = samples.structure_set(series.header, {"rod": [apply_matrix(turn, c) for c in rod([-3, 0, 3, 12])]})
    path = samples.save(tmp_path / "RS", made)
    for options in ({}, {"series": series}, {"grid": GRID}):
        (found,) = read_structure_set(path, **options)
        assert soft_cc(found) == rod_cc(12)
        centre = samples.voxel_centres(found.mask.grid)[found.mask.values].mean(0)
        np.testing.assert_allclose(centre, apply_matrix(turn, (0, 0, 3)), atol=0.15)


def test_each_contour_reaches_halfway_to_the_next_uneven_slice(tmp_path, read):
    heights = np.cumsum([0] + [5] * 6 + [7] * 5)
    samples.write_image_series(tmp_path / "ct", BLANK, origins_mm=GRID.origin_mm + np.outer(heights, (0, 0, 1)))
    (found,) = read({"rod": rod([25, 30, 37, 44])}, read_series_header(tmp_path / "ct"))
    assert soft_cc(found) == rod_cc(47.5 - 22.5)


@pytest.mark.parametrize("heights", [[4, 6, 8, 10, 12], [4, 6, 10, 12]])
def test_a_structure_bridges_a_missing_slice(tmp_path, read, heights):
    samples.save_slices(tmp_path / "ct", [s for k, s in enumerate(samples.image_slices(BLANK)) if k != 4])
    (found,) = read({"rod": rod(heights)}, read_series_header(tmp_path / "ct"))
    assert np.flatnonzero(on_grid(found.mask, GRID).any(axis=(1, 2))).tolist() == [2, 3, 4, 5, 6]


def test_another_frame_or_patient_is_refused(tmp_path, series):
    made = samples.structure_set(series.header, {"rod": rod([2])})
    made.PatientID = "P2"
    with pytest.raises(InputError, match="--different-patients"):
        read_structure_set(samples.save(tmp_path / "RS", made), series)
    assert len(read_structure_set(tmp_path / "RS", series, different_patients=True)) == 1
    made.StructureSetROISequence[0].ReferencedFrameOfReferenceUID = uid.generate_uid()
    samples.save(tmp_path / "RS", made)
    assert find_structure_set(tmp_path, series) is None
    with pytest.raises(InputError, match="another frame of reference"):
        read_structure_set(tmp_path, series, different_patients=True)


def test_two_structure_sets_in_a_folder_are_listed_but_a_copy_is_not(tmp_path, series):
    made = samples.structure_set(series.header, {"rod": rod([2])})
    for name in ("a", "copy"):
        samples.save(tmp_path / name, made)
    assert find_structure_set(tmp_path, series) == tmp_path / "a"
    samples.save(tmp_path / "b", samples.structure_set(series.header, {"other": []}))
    with pytest.raises(InputError, match="give the path of one: a, b"):
        read_structure_set(tmp_path, series)


@pytest.mark.parametrize("undefined_length", [False, True])
def test_a_file_cut_short_never_loses_a_contour_in_silence(tmp_path, series, undefined_length):
    made = samples.structure_set(series.header, {"a": rod([2, 4]), "b": rod([4, 6])})
    for element in made.iterall():
        if element.VR == "SQ":
            element.is_undefined_length = undefined_length
    whole = samples.save(path := tmp_path / "RS", made).read_bytes()
    for length in range(140, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="RS: "):
            read_structure_set(path, series)


@pytest.mark.parametrize(
    ("contour", "cause"),
    [
        ([[0, 0, 2], [1e7, 0, 2], [0, 1e7, 2]], "limit"),
        ([[0, 0, 0], [9, 0, 9], [9, 9, 0], [0, 9, 9]], "parallel planes"),
        ([0, 0, 0, 1], "damaged"),
    ],
)
def test_impossible_contours_are_refused(read, contour, cause):
    with pytest.raises(InputError, match=cause):
        read({"bad": [contour]})

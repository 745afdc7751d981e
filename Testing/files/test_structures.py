import numpy as np
import pytest
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files.images import ImageHeader, write_image
from adaptreg.files.label_maps import label_map
from adaptreg.files.segmentation import KIND_TAG, write_segmentation
from adaptreg.files.structures import read_dose, read_structures
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume
from job_samples import AWKWARD_NAMES, ball, centroid_mm, oblique_grid, structure, whole_mask

GRID = oblique_grid()


@pytest.fixture(scope="module")
def crowd():
    rng = np.random.default_rng(0)
    names = AWKWARD_NAMES + [f"organ {n}" for n in range(31)]
    found = [
        ball(name, GRID, GRID.centre_mm + rng.uniform(-6, 6, 3), 7, colour=tuple(rng.random(3)), kind="ORGAN")
        for name in names
    ]
    return [*found[:3], Structure("empty", (1, 0, 0), None), *found[3:]]


def assert_same(found, wanted):
    assert [(s.name, s.kind) for s in found] == [(s.name, s.kind) for s in wanted]
    np.testing.assert_allclose([s.colour for s in found], [s.colour for s in wanted], atol=1e-5)
    np.testing.assert_array_equal([whole_mask(s, GRID) for s in found], [whole_mask(s, GRID) for s in wanted])


@pytest.mark.parametrize("count", [1, 41])
def test_segmentation_keeps_overlaps_names_colours_and_order(tmp_path, crowd, count):
    write_segmentation(tmp_path / "a.seg.nrrd", crowd[:count], GRID)
    assert_same(read_structures(tmp_path / "a.seg.nrrd"), crowd[:count])


def test_slicer_reads_our_segmentation_and_we_read_slicers(tmp_path, crowd):
    slicer, vtk = pytest.importorskip("slicer"), pytest.importorskip("vtk")
    write_segmentation(tmp_path / "ours.seg.nrrd", crowd, GRID)
    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    segments = [node.GetSegmentation().GetNthSegment(n) for n in range(len(crowd))]
    assert [segment.GetName() for segment in segments] == [s.name for s in crowd]
    assert segments[0].GetTag(KIND_TAG, kind := vtk.reference("")) and kind == "ORGAN"
    storage.SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    assert storage.WriteData(node)
    assert_same(read_structures(tmp_path / "theirs.seg.nrrd"), crowd)


def test_more_separate_structures_than_one_layer_has_values(tmp_path):
    dots = [
        Structure(str(n), (0, 0, 0), Volume(np.ones((1, 1, 1), bool), GRID.box(at, at + 1)))
        for n, at in enumerate(np.argwhere(np.ones((7, 7, 6))))
    ]
    write_segmentation(tmp_path / "a.seg.nrrd", dots, GRID)
    assert_same(read_structures(tmp_path / "a.seg.nrrd"), dots)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_label_map_keeps_its_values(tmp_path, dtype):
    labels = np.random.default_rng(0).choice([0, 3, 300, 70000], GRID.shape).astype(dtype)
    write_image(tmp_path / "a.nii.gz", Volume(labels, GRID))
    found = read_structures(tmp_path / "a.nii.gz")
    assert [s.label for s in found] == [3, 300, 70000]
    np.testing.assert_array_equal(label_map(found, GRID).values, labels)


def test_folder_of_masks_on_grids_of_their_own(tmp_path):
    liver = ball("liver", GRID, GRID.centre_mm, 8)
    write_image(tmp_path / "liver.nii.gz", Volume(255 * liver.mask.values.astype(np.uint8), liver.mask.grid))
    write_image(tmp_path / "PTV 70.5.nrrd", Volume(np.zeros(GRID.shape, np.uint8), GRID))
    for clutter in (".DS_Store", "._liver.nii.gz", "notes.txt"):
        (tmp_path / clutter).write_text("x")
    found = {s.name: s for s in read_structures(tmp_path)}
    assert set(found) == {"liver", "PTV 70.5"} and found["PTV 70.5"].occupancy is None
    np.testing.assert_allclose(centroid_mm(found["liver"]), centroid_mm(liver), atol=1e-3)


@pytest.mark.parametrize(
    ("values", "cause"),
    [([-1000, 40], "not a label map"), ([0.3, 1], "not a label map"), (range(200), "scan"), ([0], "no structures")],
)
def test_what_is_no_label_map_is_refused(tmp_path, values, cause):
    image = sitk.GetImageFromArray(np.random.default_rng(0).choice(values, (20, 20, 20)).astype(np.float32))
    sitk.WriteImage(image, tmp_path / "a.nrrd")
    with pytest.raises(InputError, match=cause):
        read_structures(tmp_path / "a.nrrd")


def test_contours_that_miss_their_image_are_refused(tmp_path):
    write_segmentation(tmp_path / "a.seg.nrrd", [structure("all", np.ones(GRID.shape, bool), GRID)], GRID)
    with pytest.raises(InputError, match="another image"):
        read_structures(tmp_path / "a.seg.nrrd", ImageHeader(tmp_path, GRID.box((50, 0, 0), (60, 9, 9))))


@pytest.mark.parametrize(("value", "cause"), [(-1000, "a CT"), (0, "no dose"), (np.nan, "no dose")])
def test_what_is_no_dose_is_refused(tmp_path, value, cause):
    grid = oblique_grid()
    write_image(tmp_path / "a.nrrd", Volume(np.full(grid.shape, value, np.float32), grid))
    with pytest.raises(InputError, match=cause):
        read_dose(tmp_path / "a.nrrd")

import numpy as np
import pytest
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files.transforms import read_transform, write_transform
from job_samples import centres_mm, oblique_grid, wavy_transform

GRID = oblique_grid(3)
POINTS = centres_mm(GRID).reshape(-1, 3)


def test_itk_and_we_read_the_same_mapping(tmp_path):
    transform = wavy_transform(GRID)
    write_transform(tmp_path / "transform.h5", transform)
    theirs, wanted = sitk.ReadTransform(tmp_path / "transform.h5"), transform.map_grid(GRID).view(-1, 3)
    np.testing.assert_allclose([theirs.TransformPoint(p) for p in POINTS], wanted, atol=1e-3)
    np.testing.assert_allclose(read_transform(tmp_path / "transform.h5").map_grid(GRID).view(-1, 3), wanted, atol=1e-4)


def test_slicer_agrees_and_its_own_copy_reads_back(tmp_path):
    slicer = pytest.importorskip("slicer")
    transform = wavy_transform(GRID)
    write_transform(tmp_path / "ours.h5", transform)
    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLTransform{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(tmp_path / "ours.h5"))
    assert storage.ReadData(node)
    flip, wanted = np.array([-1, -1, 1]), transform.map_grid(GRID).view(-1, 3)
    mapped = [flip * node.GetTransformFromParent().TransformPoint(flip * p) for p in POINTS]
    np.testing.assert_allclose(mapped, wanted, atol=0.01)
    storage.SetFileName(str(tmp_path / "theirs.h5"))
    assert storage.WriteData(node)
    np.testing.assert_allclose(read_transform(tmp_path / "theirs.h5").map_grid(GRID).view(-1, 3), wanted, atol=1e-3)


def test_chain_of_linear_transforms_with_centres(tmp_path):
    turn = sitk.Euler3DTransform((10, 20, 30), 0.1, 0.2, 0.3, (4, 5, 6))
    chain = sitk.CompositeTransform([turn, sitk.TranslationTransform(3, (7, 8, 9))])
    sitk.WriteTransform(chain, tmp_path / "a.tfm")
    found = read_transform(tmp_path / "a.tfm").map_grid(GRID).view(-1, 3)
    np.testing.assert_allclose(found, [chain.TransformPoint(p) for p in POINTS], atol=1e-3)


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (sitk.Euler2DTransform(), "3-D"),
        (sitk.ScaleTransform(3, (-1, 1, 1)), "mirrors"),
        (sitk.BSplineTransform(3, 2), "expected"),
        (sitk.DisplacementFieldTransform(sitk.Image((4, 4, 4), sitk.sitkVectorFloat64)), "expected"),
    ],
)
def test_other_transforms_are_refused(tmp_path, transform, cause):
    sitk.WriteTransform(transform, tmp_path / "a.h5")
    with pytest.raises(InputError, match=cause):
        read_transform(tmp_path / "a.h5")


def test_a_damaged_field_and_a_folder_are_refused(tmp_path):
    transform = wavy_transform(oblique_grid())
    transform.spline.coefficients_mm[0, 3, 3, 3] = np.nan
    write_transform(tmp_path / "a.h5", transform)
    for path, cause in ((tmp_path / "a.h5", "not numbers"), (tmp_path, "a folder")):
        with pytest.raises(InputError, match=cause):
            read_transform(path)

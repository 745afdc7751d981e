"""What the worker is given is what the scene shows, voxel for voxel."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

from adaptreg.files.images import open_image, write_image
from adaptreg.files.points import read_points
from adaptreg.files.structures import read_structures
from adaptreg.files.transforms import read_transform
from adaptreg.files.volumes import read_volume
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from slicer_host.staging import FLIP, draw, load, put_under, same_points, through, voxels_mm


def random_motion(rng):
    return rigid_matrix(rng.uniform(-45, 45, 3), rng.uniform(-200, 200, 3))


def oblique_image(rng, folder):
    axes = random_motion(rng)[:3, :3][:, rng.permutation(3)]
    grid = Grid((14, 12, 10), rng.uniform(1, 3, 3), rng.uniform(-100, 100, 3), axes)
    volume = Volume(rng.permutation(grid.voxel_count).reshape(grid.shape).astype(np.int16), grid)
    write_image(folder / "image.nrrd", volume)
    return load(folder / "image.nrrd"), volume


@pytest.mark.parametrize("seed", range(6))
def test_oblique_nodes_under_nested_parents_are_written_whole(app, tmp_path, seed):
    from adaptreg.desktop.scene import to_files

    rng = np.random.default_rng(seed)
    image, volume = oblique_image(rng, tmp_path)
    contours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    contours.SetReferenceImageGeometryParameterFromVolumeNode(image)
    beyond = volume.grid.padded(3)
    masks = {name: Volume(rng.random(beyond.shape) < 0.3, beyond) for name in ("Rückenmark", "PTV_70/35", "<b>")}
    for name, mask in masks.items():
        draw(contours, name, mask)
    contours.GetSegmentation().AddEmptySegment("", "Empty")
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint([1, 2, 3], "Isocentre")
    image_to_world = put_under([image], random_motion(rng), random_motion(rng))
    into_image, inner = rigid_matrix(rng.uniform(-45, 45, 3), 3, volume.grid.centre_mm), random_motion(rng)
    put_under([contours, points], inner, image_to_world @ into_image @ np.linalg.inv(inner))

    written = read_volume(to_files.write_volume(tmp_path / "out.nrrd", image, image))
    for value in (0, 500, 1500):
        assert same_points(*(voxels_mm(Volume(v.values == value, v.grid)) for v in (written, volume)))
    path = to_files.write_contours(tmp_path / "out.seg.nrrd", contours, image)
    *structures, empty = read_structures(path, open_image(path.with_name("out.nrrd")), [])
    assert (empty.name, empty.volume_cc) == ("Empty", 0)
    for structure, (name, mask) in zip(structures, masks.items(), strict=True):
        assert structure.name == name
        assert same_points(voxels_mm(structure.mask), apply_matrix(into_image, voxels_mm(mask)))
    found = read_points(to_files.write_points(tmp_path / "out.mrk.json", points, image))
    np.testing.assert_allclose(found.positions_mm[0], apply_matrix(into_image, [-1, -2, 3]), atol=1e-6)


def test_a_surface_becomes_voxels_and_stays_a_surface_in_the_scene(app, tmp_path):
    from adaptreg.desktop.scene import to_files

    image, volume = oblique_image(np.random.default_rng(0), tmp_path)
    centre = volume.grid.centre_mm
    ball = vtk.vtkSphereSource(radius=15, center=FLIP[:3, :3] @ centre, theta_resolution=40, phi_resolution=40)
    ball.Update()
    contours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    contours.SetSourceRepresentationToClosedSurface()
    contours.AddSegmentFromClosedSurfaceRepresentation(ball.GetOutput(), "Ball")
    path = to_files.write_contours(tmp_path / "out.seg.nrrd", contours, image)
    (found,) = read_structures(path, open_image(tmp_path / "image.nrrd"), [])
    assert found.volume_cc == pytest.approx(4 / 3 * np.pi * 1.5**3, rel=0.04)
    np.testing.assert_allclose(voxels_mm(found.mask).mean(0), centre, atol=0.3)
    assert contours.GetSegmentation().GetSourceRepresentationName() == "Closed surface"


def test_slicer_and_simpleitk_agree_on_the_transform_over_the_whole_image(app, case, tmp_path):
    from adaptreg.desktop.scene import to_files

    path, grid = case / "result/transform.h5", read_volume(case / "patient/fixed.nrrd").grid
    inside = grid.to_mm(np.random.default_rng(0).uniform(-0.5, np.array(grid.size) - 0.5, (2000, 3)))
    points, node = np.vstack([inside, grid.corners_mm()]), load(path)
    saved_again = to_files.write_transform(tmp_path / "again.h5", node)
    for transform in (sitk.ReadTransform(str(path)), sitk.ReadTransform(str(saved_again))):
        wanted = [transform.TransformPoint(point) for point in points.tolist()]
        assert np.linalg.norm(through(node, points) - wanted, axis=1).max() < 0.01
    assert read_transform(saved_again).spline is not None

import numpy as np
import pytest
import torch
from pydicom import dcmread

import dicom_samples as samples
from adaptreg.errors import InputError
from adaptreg.files.dicom.registration import read_rigid_registration, write_registration, write_rigid_registration
from adaptreg.files.dicom.series import read_series_header
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.spline import Spline, control_grid
from adaptreg.geometry.transform import Transform
from dicom_checks import dciodvfy_errors, through_deformable_reg

MOTION = rigid_matrix((5, -10, 20), (300, -15, 4))


def image(folder, **changes):
    volume = samples.noise((30, 20, 12), direction=rigid_matrix((12, -31, 7))[:3, :3])
    samples.write_image_series(folder, volume, **changes)
    return read_series_header(folder)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return image(tmp_path_factory.mktemp("mr"), modality="MR"), image(tmp_path_factory.mktemp("ct"))


def test_a_rigid_registration_is_read_whichever_image_it_registers_to(tmp_path, pair):
    fixed, moving = pair
    shift = rigid_matrix((0, 0, 0), (1, 2, 3))
    path = samples.save(tmp_path / "REG", samples.rigid_registration(moving.header, fixed.header, MOTION, shift))
    np.testing.assert_allclose(read_rigid_registration(path, fixed, moving), shift @ MOTION, atol=1e-3)
    np.testing.assert_allclose(read_rigid_registration(path, moving, fixed), np.linalg.inv(shift @ MOTION), atol=1e-3)


def test_a_registration_of_other_images_or_one_that_scales_is_refused(tmp_path, pair):
    fixed, moving = pair
    other = image(tmp_path / "pet")
    samples.save(tmp_path / "other", samples.rigid_registration(moving.header, other.header, MOTION))
    with pytest.raises(InputError, match="does not join"):
        read_rigid_registration(tmp_path, fixed, moving)
    samples.save(tmp_path / "ours", samples.rigid_registration(moving.header, fixed.header, np.diag([1, 1.1, 1, 1])))
    with pytest.raises(InputError, match="ours: the registration is not rigid"):
        read_rigid_registration(tmp_path, fixed, moving)


@pytest.mark.parametrize("same_frame", [False, True])
def test_a_written_rigid_registration_takes_moving_points_to_the_fixed_frame(tmp_path, pair, same_frame):
    fixed, moving = pair
    if same_frame:
        moving = image(tmp_path / "ct", FrameOfReferenceUID=fixed.frame_uid, StudyInstanceUID=fixed.study_uid)
    write_rigid_registration(path := tmp_path / "REG", MOTION, fixed, moving)
    written = dcmread(path)
    entry = written.RegistrationSequence[1]
    matrix = entry.MatrixRegistrationSequence[0].MatrixSequence[0].FrameOfReferenceTransformationMatrix
    assert (written.FrameOfReferenceUID, entry.FrameOfReferenceUID) == (fixed.frame_uid, moving.frame_uid)
    np.testing.assert_allclose(np.array(matrix, float).reshape(4, 4) @ MOTION, np.eye(4), atol=1e-5)
    np.testing.assert_allclose(read_rigid_registration(path, fixed, moving), MOTION, atol=1e-5)
    assert dciodvfy_errors(path) == []


@pytest.mark.parametrize("roughness_mm", [0.0, 0.2, 1.0])
def test_the_standards_formula_gives_the_transform(tmp_path, pair, roughness_mm):
    fixed, moving = pair
    random, controls = np.random.default_rng(0), control_grid(fixed.grid)
    coefficients = torch.from_numpy(random.normal(0, roughness_mm, (3, *controls.shape))).float()
    transform = Transform(MOTION @ np.diag([1.05, 1, 0.97, 1]), Spline(coefficients, controls))
    write_registration(path := tmp_path / "REG", transform, fixed, moving)
    points = fixed.grid.to_mm(random.random((5000, 3)) * fixed.grid.size - 0.5)
    expected = transform.map_points(torch.from_numpy(points)).numpy()
    assert np.linalg.norm(through_deformable_reg(path, points, moving.frame_uid) - expected, axis=1).max() < 0.2
    written = dcmread(path)
    entry = written.DeformableRegistrationSequence[-1]
    assert written.FrameOfReferenceUID == fixed.frame_uid
    assert entry.DeformableRegistrationGridSequence[0].ImageOrientationPatient == [1, 0, 0, 0, 1, 0]
    for (matrix,) in (entry.PreDeformationMatrixRegistrationSequence, entry.PostDeformationMatrixRegistrationSequence):
        assert matrix.FrameOfReferenceTransformationMatrix == np.eye(4).ravel().tolist()
    with pytest.raises(InputError, match="deformable one cannot be the start"):
        read_rigid_registration(path, fixed, moving)
    assert dciodvfy_errors(path) == []

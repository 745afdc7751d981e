import importlib.util
import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st

from adaptreg.files.images import write_image
from adaptreg.files.transforms import write_transform
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.spline import Spline, control_grid
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.structures import carry
from adaptreg.quality.metrics import Agreement, by_name, compare_masks, compare_structures, folding, landmark_errors_mm

GRID = Grid.centred((30, 26, 20), (1.0, 1.5, 3.0), (5, -3, 40), rigid_matrix((10, -20, 30))[:3, :3])


def block(start, stop):
    values = np.zeros(GRID.shape, bool)
    values[start[2] : stop[2], start[1] : stop[1], start[0] : stop[0]] = True
    return Volume(values, GRID)


def named(name, mask):
    return Structure(name, (1, 0, 0), mask)


corners = st.tuples(*[st.integers(0, 12)] * 3)
sizes = st.tuples(*[st.integers(1, 8)] * 3)


@given(corners, sizes, corners, sizes)
def test_masks_on_boxes_score_as_a_search_over_every_voxel_does(start_a, size_a, start_b, size_b):
    a, b = block(start_a, np.add(start_a, size_a)), block(start_b, np.add(start_b, size_b))

    def surface(mask):
        places = np.argwhere(mask.values)
        return GRID.to_mm(places[((places == places.min(0)) | (places == places.max(0))).any(1), ::-1])

    gaps = np.linalg.norm(surface(a)[:, None] - surface(b), axis=-1)
    gaps = np.concatenate([gaps.min(0), gaps.min(1)])
    dice = 2 * (a.values & b.values).sum() / (a.values.sum() + b.values.sum())
    got = compare_masks(a.trimmed(), b)
    assert (got.dice, got.msd_mm, got.hd95_mm) == pytest.approx((dice, gaps.mean(), np.percentile(gaps, 95)), abs=1e-9)


def test_a_lost_structure_scores_no_overlap_and_no_distance():
    want = block((2, 2, 2), (6, 6, 6))
    assert compare_structures([named("a", None)], [named("a", want), named("b", want)]) == {"a": Agreement(0.0)}


def test_namesakes_pair_up_in_order():
    one, two = named("a", block((2, 2, 2), (6, 6, 6))), named("a", block((9, 9, 9), (14, 14, 14)))
    assert [score.dice for score in compare_structures([one, two], [one, two]).values()] == [1, 1]
    assert len(by_name([one, named("a (2)", None), two])) == 3


def test_a_reference_on_other_voxels_is_scored_on_its_own():
    mask = block((4, 4, 4), (16, 16, 12)).trimmed()
    halves = Grid.centred(2 * np.array(mask.grid.size), GRID.spacing_mm / 2, mask.grid.centre_mm, GRID.direction)
    reference = named("a", Volume(np.ones(halves.shape, bool), halves))
    assert compare_structures([named("a", mask)], [reference])["a"].dice > 0.99


def test_a_mirror_folds_everywhere():
    body = block((2, 2, 2), (9, 9, 9))
    assert folding(Transform(np.diag([-1.0, 1, 1, 1])), body).percent == 100
    assert folding(Transform(), body).percent == 0


@pytest.fixture
def scorer(shared_data):
    spec = importlib.util.spec_from_file_location("score", shared_data.parent / "tools" / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_every_metric_agrees_with_the_independent_scorer(scorer, tmp_path):
    grid = Grid.centred((70, 60, 40), (1.5, 1.5, 2.5), (5, -3, 40), GRID.direction)
    points, names = Transform().map_grid(grid).numpy() - grid.centre_mm, {"1": "large", "2": "small"}
    body = np.linalg.norm(points, axis=-1) < 42
    labels = np.linalg.norm(points - (8, 0, 0), axis=-1) < 20, np.linalg.norm(points - (-22, 0, -5), axis=-1) < 7
    write_image(tmp_path / "fixed.nii.gz", Volume(body.astype(np.uint8), grid))
    write_image(tmp_path / "labels.nii.gz", Volume((labels[0] + 2 * labels[1]).astype(np.uint8), grid))
    about = {"fixed": "fixed.nii.gz", "fixed_labels": "labels.nii.gz", "moving_labels": "labels.nii.gz"}
    (tmp_path / "case.json").write_text(json.dumps(about | {"labels": names}))
    pairs = np.random.default_rng(0).uniform(-20, 20, (30, 6)) + np.tile(grid.centre_mm, 2)
    np.savetxt(tmp_path / "landmarks.csv", pairs, delimiter=",", header="fixed, moving")
    controls = control_grid(grid, 20.0)
    coefficients = torch.from_numpy(np.random.default_rng(1).standard_normal((3, *controls.shape), np.float32))

    def with_scores(strength_mm):
        linear = rigid_matrix((1, -2, 1), (2, 1, -3), grid.centre_mm)
        transform = Transform(linear, Spline(strength_mm * coefficients, controls))
        write_transform(tmp_path / "transform.h5", transform)
        return transform, scorer.score(tmp_path, scorer.read_transform(tmp_path / "transform.h5"))

    transform, theirs = with_scores(5)
    organs = [named(name, Volume(mask, grid)) for name, mask in zip(names.values(), labels, strict=True)]
    ours = compare_structures(carry(organs, transform, grid), organs)
    for name in names.values():
        assert vars(ours[name]) == pytest.approx(theirs["organs"][name], rel=0.01)
    assert landmark_errors_mm(transform, *np.hsplit(pairs, 2)).mean() == pytest.approx(theirs["tre_mm"], abs=1e-3)

    # The scorer takes finite differences of the field, where ours is the spline's exact Jacobian.
    transform, theirs = with_scores(20)
    found = folding(transform, Volume(scorer.patient(sitk.ReadImage(tmp_path / "fixed.nii.gz")), grid))
    assert theirs["folded_percent"] > 0.5
    assert found.percent == pytest.approx(theirs["folded_percent"], rel=0.1)
    assert found.sd_log_jacobian == pytest.approx(theirs["sd_log_jacobian"], rel=0.05)

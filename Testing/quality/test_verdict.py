from dataclasses import replace

import numpy as np
import pytest
import torch

from adaptreg.files.images import read_image
from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume
from adaptreg.methods.pipeline import run
from adaptreg.phantoms.patient import make_patient
from adaptreg.quality.checks import ERROR, MATCH, worst
from adaptreg.quality.matching import match_blocks, patterns
from adaptreg.quality.metrics import landmark_errors_mm
from adaptreg.quality.verdict import assess
from quality.verdict_study import spoiling


def with_transform(registration, transform):
    return replace(registration, estimate=replace(registration.estimate, fixed_to_moving=transform))


def ball(name, centre_mm, **fields):
    return Structure(name, (0, 1, 0), Volume(np.ones((5, 5, 5), bool), Grid.centred((5, 5, 5), 2, centre_mm)), **fields)


def centre_of(name, structures):
    return next(s for s in structures if s.name == name).occupancy.grid.centre_mm


def test_the_block_match_finds_a_known_shift_across_contrasts():
    texture = 4 * smooth(torch.rand(24, 24, 25, generator=torch.Generator().manual_seed(0)), 1.0)
    fixed = patterns(texture[..., :24])
    still, moved = (match_blocks(fixed, patterns(1 - t), 4.0, 2, 0.7) for t in (texture[..., :24], texture[..., 1:]))
    assert still.shift_mm.max() < 0.2
    assert moved.shift_mm.numpy() == pytest.approx(4.0, abs=0.2)


def test_a_good_result_passes_although_a_target_and_a_cut_off_structure_do_not(
    judged_patient, good_registration, carried_structures
):
    found = assess(good_registration, judged_patient.moving_structures, carried_structures)
    verdicts = {s.name: s.verdict for s in found.structures}
    assert found.verdict == "pass"
    assert [verdicts[name] for name in ("GTV", "SpinalCord", "Parotid_L")] == ["review", "review", "pass"]
    assert "GTV" in found.reasons[-1]


def test_the_estimate_follows_the_true_error(judged_patient, good_registration):
    points = judged_patient.body_points_mm(12)
    for shift_mm, verdicts in ((0, ["pass"]), (3, ["pass", "review"]), (6, ["review", "fail"])):
        transform = spoiling.shifted(good_registration.fixed_to_moving, (0, shift_mm, 0))
        true_mm = landmark_errors_mm(transform, points, judged_patient.true_moving_points(points)).mean()
        found = assess(with_transform(good_registration, transform))
        assert 0.6 < found.uncertainty_mm / true_mm < 2
        assert found.verdict in verdicts


@pytest.mark.parametrize("shift_mm", 30 * np.eye(3))
def test_a_good_result_moved_by_30_mm_fails_with_all_its_structures(good_registration, carried_structures, shift_mm):
    moved = with_transform(good_registration, spoiling.shifted(good_registration.fixed_to_moving, shift_mm))
    found = assess(moved, carried_structures, carried_structures)
    assert {found.verdict, *(s.verdict for s in found.structures)} == {"fail"}


def test_a_local_fault_is_laid_at_the_structure_that_it_spoils(good_registration, carried_structures):
    place, controls = centre_of("Parotid_L", carried_structures), good_registration.pair.controls
    spoilt = spoiling.bumped(good_registration.fixed_to_moving, controls, place, (0, 7, 4), 25)
    found = assess(with_transform(good_registration, spoilt), carried_structures, carried_structures)
    left, right = (next(s for s in found.structures if s.name == name) for name in ("Parotid_L", "Parotid_R"))
    assert left.verdict != "pass"
    assert left.uncertainty_mm > 2 * right.uncertainty_mm


def test_a_fold_fails(good_registration, carried_structures):
    place, controls = centre_of("Parotid_L", carried_structures), good_registration.pair.controls
    folded = spoiling.bumped(good_registration.fixed_to_moving, controls, place, (20, 0, 0), 6)
    found = assess(with_transform(good_registration, folded))
    assert found.verdict == "fail"
    assert any("folds" in reason for reason in found.reasons)


@pytest.mark.parametrize("how", ["other anatomy", "noise", "shuffled slices"])
def test_a_registration_of_nonsense_fails(judged_patient, how):
    if how == "other anatomy":
        moving = make_patient("abdomen", 7, spacing_mm=5.0).moving
    else:
        spoil = spoiling.noise_like if how == "noise" else spoiling.shuffled
        moving = spoil(judged_patient.moving, np.random.default_rng(0))
    assert assess(run(judged_patient.fixed, moving)).verdict == "fail"


def test_the_necks_of_two_real_people_do_not_pass(shared_data):

    def neck(name):
        ct = read_image(shared_data / "train" / "neck_ct" / name / "ct.nii.gz").volume
        middle, reach = np.array(ct.grid.size) / 2, np.array([120, 150, 300]) / ct.grid.spacing_mm
        return ct.box((middle - reach).astype(int), (middle + reach).astype(int))

    assert assess(run(neck("pt_002"), neck("pt_004"))).verdict != "pass"


def test_scans_known_to_be_of_two_people_never_pass(good_registration):
    found = assess(good_registration, different_patients=True)
    assert found.verdict == "review"
    assert "two different people" in found.reasons[0]


def test_what_was_not_measured_is_not_passed(good_registration, carried_structures):
    odd = [ball("Couch", (0, 400, 0), rule="rigid"), Structure("Empty", (0, 0, 1), None)]
    found = assess(good_registration, odd, odd)
    assert found.verdict == "pass"
    assert [(s.verdict, s.uncertainty_mm) for s in found.structures] == 2 * [("review", None)]

    apart = assess(with_transform(good_registration, spoiling.shifted(good_registration.fixed_to_moving, (0, 0, 900))))
    assert (apart.verdict, apart.uncertainty_mm) == ("fail", None)
    assert "pass" not in {check.verdict for check in apart.checks}
    assert worst(["pass", None]) == "review"
    assert ERROR.verdict(np.nan) == MATCH.verdict(np.nan) == "fail"


def test_a_lost_structure_keeps_the_whole_from_passing(good_registration):
    lens = ball("Lens", (0, 0, 0))
    found = assess(good_registration, [lens], [replace(lens, occupancy=None)])
    assert (found.verdict, found.structures[0].verdict) == ("review", "fail")
    assert "Lens" in found.reasons[0]


def test_targets_are_known_by_name_or_type_and_points_are_judged_too(good_registration, carried_structures):
    place = centre_of("Parotid_L", carried_structures)
    targets = [ball("ptv_70/35", place), ball("Tumor bed", place), ball("Level II", place, kind="CTV")]
    others = [ball("Level II", place), Structure("Marker", (1, 1, 0), None, points_mm=place[None])]
    found = assess(good_registration, targets + others, targets + others)
    assert [s.verdict for s in found.structures] == 3 * ["review"] + 2 * ["pass"]

import json
import subprocess
import sys

import numpy as np
import pytest

from adaptreg.errors import InputError
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.sampling import grid_points
from adaptreg.geometry.spline import control_grid
from adaptreg.geometry.transform import Transform
from adaptreg.propagation.rules import Rule, check_rules, is_support, parse_rules, read_rules, write_rules
from adaptreg.propagation.structures import carry
from job_samples import ball, centres_mm, centroid_mm, dice, shift, wavy_transform, whole_mask

GRID = Grid.centred((60, 60, 30), (1.5, 1.5, 3))


def ball_cc(radius_mm):
    return 4 / 3 * np.pi * radius_mm**3 / 1000


def test_rigid_keeps_the_volume_that_deforming_changes_and_skip_leaves_out():
    controls = control_grid(GRID)
    swelling = Transform.from_displacement(np.eye(4), -0.2 * grid_points(controls).movedim(-1, 0), controls, controls)
    structures = [ball(name, GRID, (8, 0, 0), 12, soft=True) for name in ("gland", "Mandible", "helper")]
    gland, bone = carry(structures, swelling, GRID, [Rule("mandible ", "rigid"), Rule("helper", "skip")])
    assert (gland.rule, bone.rule) == ("deform", "rigid")
    assert [gland.volume_cc, bone.volume_cc] == pytest.approx([ball_cc(15), ball_cc(12)], rel=0.04)
    np.testing.assert_allclose(centroid_mm(bone), (10, 0, 0), atol=0.3)


@pytest.mark.parametrize(("name", "kind"), [("CouchSurface", ""), ("Tisch", "SUPPORT"), ("Maske", "FIXATION")])
def test_couch_and_fixation_never_deform(name, kind):
    transform, couch = wavy_transform(GRID, roughness=60), ball(name, GRID, (0, 20, 0), 12, soft=True, kind=kind)
    (found,) = carry([couch], transform, GRID, [Rule(name, "deform")])
    wanted = ball("", GRID, apply_matrix(np.linalg.inv(transform.linear), (0, 20, 0)), 12)
    assert found.rule == "rigid" and dice(whole_mask(found, GRID), whole_mask(wanted, GRID)) > 0.97


def test_anatomy_is_not_taken_for_a_couch():
    assert not any(map(is_support, ["liver_mask", "Inner table", "Vestibule", "Stable nodule", "Skull base", "Head"]))


@pytest.mark.parametrize("margin_mm", [1, 2, 5, 12, -4])
def test_a_margin_moves_the_surface_by_that_much(margin_mm):
    ctv = ball("CTV", GRID, (0.4, 0, 1), 15, soft=True)
    _, ptv = carry([ctv], Transform(), GRID, [Rule("PTV", "rebuild", ("CTV",), margin_mm=margin_mm)])
    beyond_mm = np.linalg.norm(centres_mm(GRID) - (0.4, 0, 1), axis=-1) - 15 - margin_mm
    assert ptv.rule == "rebuild" and np.abs(beyond_mm[whole_mask(ptv, GRID) != (beyond_mm < 0)]).max(initial=0) < 0.5
    assert ptv.volume_cc == pytest.approx(ball_cc(15 + margin_mm), rel=0.04)


def test_booleans_follow_each_other_in_any_order_and_keep_the_old_place_and_colour():
    a, b = ball("A", GRID, (-6, 0, 0), 12), ball("B", GRID, (6, 0, 0), 12)
    old = ball("rim", GRID, (30, 30, 0), 5, colour=(1, 0, 1), kind="PTV")
    rules = [
        Rule("rim", "rebuild", ("either", "both"), "difference"),
        Rule("either", "rebuild", ("A", "B")),
        Rule("both", "rebuild", ("A", "B"), "intersection"),
        Rule("B", "skip"),
    ]
    rim, _, either, both = carry([old, a, b], Transform(), GRID, rules)
    a, b = whole_mask(a, GRID), whole_mask(b, GRID)
    np.testing.assert_array_equal([whole_mask(s, GRID) for s in (rim, either, both)], [a ^ b, a | b, a & b])
    assert (rim.name, rim.colour, rim.kind) == ("rim", (1, 0, 1), "PTV")


def test_a_margin_reaches_in_from_beyond_the_view():
    rules = [Rule("PTV", "rebuild", ("CTV",), margin_mm=12)]
    ctv, ptv = carry([ball("CTV", GRID, (0, 0, 0), 8, soft=True)], shift(0, 0, -54), GRID, rules)
    assert (ctv.occupancy, ctv.share_cut_off, ptv.share_cut_off) == (None, 1, 1)
    assert ptv.volume_cc == pytest.approx(np.pi * 11**2 * (20 - 11 / 3) / 1000, rel=0.08)


def test_a_corrected_contour_is_given_as_drawn_and_rebuilt_from():
    drawn, rules = ball("ctv", GRID, (10, 0, 0), 9), [Rule("PTV", "rebuild", ("CTV",), margin_mm=3)]
    ctv, ptv = carry([ball("CTV", GRID, (0, 0, 0), 8)], wavy_transform(GRID), GRID, rules, [drawn])
    np.testing.assert_array_equal(whole_mask(ctv, GRID), whole_mask(drawn, GRID))
    np.testing.assert_allclose(centroid_mm(ptv), (10, 0, 0), atol=0.3)


def test_rules_survive_their_file(tmp_path):
    rules = (Rule("Rückenmark", "rigid"), Rule("PTV_70/35", "rebuild", ("a", "b"), "difference", -2.5))
    write_rules(tmp_path / "rules.json", rules)
    assert read_rules(tmp_path / "rules.json") == rules
    assert [path.name for path in tmp_path.iterdir()] == ["rules.json"]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([{"structure": "a", "action": "stiff"}], "expected one of deform"),
        ([{"structure": "a"}], "needs a"),
        ([{"structure": "a", "action": "rebuild"}], "at least one source"),
        ([{"structure": "a", "action": "rebuild", "sources": ["b"], "margin": 5}], "unknown field, 'margin'"),
        ([{"structure": "a", "action": "rebuild", "sources": ["b"], "margin_mm": "5 mm"}], "expected a number"),
        ([{"structure": "a", "action": "deform", "margin_mm": 5}], "only a rebuild"),
        ([{"structure": "a", "action": "skip"}, {"structure": "a", "action": "rigid"}], "two rules"),
        ([{"structure": "a", "action": "rebuild", "sources": ["c"]}], "no structure has that name"),
        ([{"structure": "a", "action": "rebuild", "sources": ["twin"]}], "2 structures have that name"),
        ([{"structure": x, "action": "rebuild", "sources": [y]} for x, y in ("ab", "ba")], "circle"),
    ],
)
def test_rules_that_cannot_be_followed_are_refused(entries, cause):
    with pytest.raises(InputError, match=cause):
        check_rules(parse_rules(json.dumps({"format_version": 1, "rules": entries})), ["a", "b", "twin", "twin"])


def test_rules_of_a_later_release_are_refused():
    with pytest.raises(InputError, match="format_version is 2"):
        parse_rules('{"format_version": 2, "rules": []}')


def test_rules_need_no_package():
    code = "import sys, adaptreg.propagation.rules; sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

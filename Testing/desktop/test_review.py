import numpy as np
import pytest
import slicer

from adaptreg.geometry.rigid import rigid_matrix
from slicer_host.rendering import SliceView
from slicer_host.screen import Screen
from slicer_host.staging import FLIP, mask_of, put_under, through, visible_contours, voxels_mm

VIEWS = ("after", "before", "fade", "checkerboard", "grid", "jacobian", "uncertainty")


def judge(verdict, **structures):
    def change(report):
        report.update(verdict=verdict, reasons=["<b>A reason</b>."])
        for structure in report["structures"]:
            structure.update(verdict=structures.get(structure["name"], "pass"), reason="Its reason.")

    return change


def foreground(app):
    return slicer.mrmlScene.GetNodeByID(app.core.slices["Red"].GetSliceCompositeNode().GetForegroundVolumeID())


def test_the_banner_gives_the_verdict_and_the_doubtful_structures_come_first(screen, replay):
    replay.report_instead(judge("review", Parotid_R="fail", Brainstem="review"))
    screen.click("registerButton")
    assert screen.text("headlineLabel").startswith("REVIEW")
    assert screen.text("reasonsLabel") == "Phantom Test · ID P1 · MR · 4 Mar 2024\n<b>A reason</b>."
    rows = screen.rows("structuresTable")
    assert [row[:2] for row in rows[:2]] == [["Parotid_R", "Fail"], ["Brainstem", "Review"]]
    (entry,) = (s for s in screen.state.result.report["structures"] if s["name"] == "Parotid_R")
    change = float(rows[0][4].replace("\N{MINUS SIGN}", "-").rstrip("%"))
    assert float(rows[0][3].split()[0]) == pytest.approx(entry["volume_cc_after"], abs=0.06)
    assert change == pytest.approx(100 * (entry["volume_cc_after"] / entry["volume_cc_before"] - 1), abs=0.6)


def test_a_structure_that_the_view_cut_off_is_not_shown_as_shrunken(screen, replay):
    replay.report_instead(lambda report: report["structures"][0].update(share_cut_off=0.4))
    screen.click("registerButton")
    assert {row[0]: row[4] for row in screen.rows("structuresTable")}["GTV"] == "cut off"


def test_the_rigid_part_is_three_shifts_and_three_angles(screen, replay):
    replay.report_instead(lambda r: r.update(rigid={"shift_mm": [1.26, -2, 30], "rotation_deg": [0.5, -0.01, -3]}))
    screen.click("registerButton")
    assert screen.text("rigidLabel").replace("\N{MINUS SIGN}", "-") == (
        "Shift: 1.3 mm left, 2.0 mm anterior, 30.0 mm superior\nRotation: pitch +0.5°, yaw 0.0°, roll -3.0°"
    )


def test_a_click_goes_to_a_point_inside_the_structure_also_under_a_parent(app, screen, loaded):
    to_world = put_under([loaded[0]], rigid_matrix((10, 0, 25), (40, -30, 200)))
    screen.click("registerButton")
    for name in ("Bone_Mandible", "Parotid_L"):  # The mandible's centre of mass lies outside it.
        screen.click_row("structuresTable", name)
        inside = voxels_mm(mask_of(screen.state.result.part("contours"), name)) @ to_world[:3, :3].T + to_world[:3, 3]
        for view in app.core.slices.values():
            centre = (FLIP @ slicer.util.arrayFromVTKMatrix(view.GetSliceNode().GetSliceToRAS()))[:3, 3]
            assert np.linalg.norm(inside - centre, axis=1).min() < 0.01
        assert screen.text("noteLabel").startswith(f"{name}: ")


def test_each_view_takes_one_click_draws_something_else_and_leaves_nothing(app, registered):
    view, nodes, pictures = SliceView(app.core, "Green", (160, 160)), app.core.data_nodes(), {}
    slicer.util.arrayFromVolume(registered.state.result.part("uncertainty"))[:] = 4
    registered.click_row("structuresTable", "GTV")
    for name in VIEWS:
        registered.click(f"{name}Button")
        assert [other for other in VIEWS if registered[f"{other}Button"].isChecked()] == [name]
        pictures[name] = view.picture()
    assert len({picture.tobytes() for picture in pictures.values()}) == len(VIEWS)
    assert (pictures["uncertainty"][0, 0] == pictures["after"][0, 0]).all(), "the air is not coloured"
    registered.click("afterButton")
    assert (view.picture() == pictures["after"]).all()
    assert app.core.data_nodes() == nodes


def test_the_slider_fades(app, registered):
    registered.click("fadeButton")
    registered["fadeSlider"].setValue(80)
    assert foreground(app) is registered.state.result.part("warped")
    assert app.core.slices["Red"].GetSliceCompositeNode().GetForegroundOpacity() == 0.8


def test_before_shows_the_original_contours_near_the_carried_ones(app, registered):
    registered.click("beforeButton")
    (before,) = visible_contours()
    after = registered.state.result.part("contours")
    centres = [
        (voxels_mm(mask_of(before, name)).mean(0), voxels_mm(mask_of(after, name)).mean(0))
        for name in ("GTV", "Brainstem", "Parotid_L", "Parotid_R")
    ]
    original, carried = np.swapaxes(centres, 0, 1)
    miss = np.linalg.norm(through(before.GetParentTransformNode(), carried) - original, axis=1).mean()
    assert before is not after
    app.select("Data")
    assert visible_contours() == [after]
    assert mask_of(registered.state.inputs.contours, "GTV").values.any(), "only the copy is discarded"
    assert miss < 0.8 * np.linalg.norm(carried - original, axis=1).mean()


def test_the_grid_shows_the_deformation_without_the_parents_or_the_shift(screen, loaded, case):
    to_world = put_under([loaded[0]], rigid_matrix((0, 0, 90), (500, 0, 0)))
    screen.click("registerButton")
    screen.click("gridButton")
    inside = voxels_mm(mask_of(screen.state.result.part("contours"), "GTV")) @ to_world[:3, :3].T + to_world[:3, 3]
    moved = np.linalg.norm(through(slicer.mrmlScene.GetFirstNodeByName("Deformation grid"), inside) - inside, axis=1)
    assert 0.1 < moved.max() < 15


def test_the_report_opens_from_a_private_copy_that_goes_with_the_scene(app, registered, case):
    registered.click("reportButton")
    (page,) = app.user.opened
    assert page.read_text(encoding="utf-8") == (case / "result/report.html").read_text(encoding="utf-8")
    app.core.scene.Clear(False)
    assert not page.exists()


def test_deleting_parts_of_a_result_breaks_nothing(app, registered):
    result = registered.state.result
    for role in ("warped", "report", "contours", "input.contours"):
        slicer.mrmlScene.RemoveNode(result.part(role))
        app.run_events()
    assert not any(registered.usable(name) for name in ("fadeButton", "reportButton", "structuresTable", "pairButton"))
    registered.click("beforeButton")
    slicer.mrmlScene.RemoveNode(result.part("transform"))
    app.run_events()
    assert not registered["reviewSection"].isVisible()
    assert not slicer.mrmlScene.IsNodePresent(result.node), "its hidden record of the patient goes too"


def test_the_other_module_shows_the_same_result(app, registered):
    assert Screen(app, "DiffeoSwinReg").text("headlineLabel") == registered.text("headlineLabel")

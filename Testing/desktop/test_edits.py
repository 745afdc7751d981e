"""Nothing that the user did is lost, and nothing that is out of date passes for checked."""

import json

import numpy as np
import pytest
import slicer

from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.rules import Rule
from slicer_host.staging import (
    as_if_from_dicom,
    draw,
    load,
    mask_of,
    put_under,
    same_points,
    visible_contours,
    voxels_mm,
)


def nudge(contours, name):
    mask = mask_of(contours, name)
    moved = Volume(mask.values, mask.grid.box((1, 0, 0), np.add(mask.grid.size, (1, 0, 0))))
    draw(contours, name, moved)
    return voxels_mm(moved)


def segment(contours, name):
    return contours.GetSegmentation().GetSegment(contours.GetSegmentation().GetSegmentIdBySegmentName(name))


def statuses(screen):
    screen.app.run_events()
    return {row[0]: row[1] for row in screen.rows("structuresTable")}


@pytest.fixture
def passed(screen, replay, tmp_path):
    """Brainstem is rebuilt from the GTV and the cord from that, and Parotid_R was empty in the plan."""

    def change(report):
        for part in (report, *report["structures"]):
            part["verdict"] = "pass"
        found = {structure["name"]: structure for structure in report["structures"]}
        found["Brainstem"]["rule"] = found["SpinalCord"]["rule"] = "rebuild"
        found["Parotid_R"]["volume_cc_before"] = 0.0

    replay.report_instead(change)
    (tmp_path / "exported").mkdir()
    (tmp_path / "exported/RTSTRUCT.dcm").write_text("")
    replay.plan("export", outputs=tmp_path / "exported")
    screen.panel.session.change(rules=(Rule("SpinalCord", "rebuild", "brainstem"), Rule("Brainstem", "rebuild", "GTV")))
    screen.click("registerButton")
    return screen


def test_refine_keeps_deletions_names_colours_and_edits_that_cannot_guide(app, passed, replay):
    old = passed.state.result.part("contours")
    nudge(old, "Parotid_L")
    unguiding = nudge(old, "Parotid_R")
    old.GetSegmentation().RemoveSegment(segment(old, "Bone_Mandible"))
    segment(old, "Parotid_L").SetName("Parotis links")
    segment(old, "GTV").SetColor(0, 0, 1)
    draw(old, "Mine", mask_of(old, "GTV"))
    before = statuses(passed)
    assert passed.text("correctLabel") == "Refine will follow Parotid_L."
    passed.click("refineButton", wait=False)
    app.run_until(lambda: "--correct" in replay.job["arguments"])
    meanwhile = nudge(old, "Glnd_Submand_L")
    passed.wait()

    new = passed.state.result.part("contours")
    assert new is not old
    assert statuses(passed) == before | {"Parotis links": "Pass", "Glnd_Submand_L": "Edited"}
    assert (before["Mine"], before["Parotid_R"], segment(new, "GTV").GetColor()) == ("Added", "Edited", (0, 0, 1))
    assert same_points(voxels_mm(mask_of(new, "Parotid_R")), unguiding)
    assert same_points(voxels_mm(mask_of(new, "Glnd_Submand_L")), meanwhile)
    assert new.GetSegmentation().GetSegmentIDs()[:-1] == old.GetSegmentation().GetSegmentIDs()[:-1]


def test_a_structure_built_from_an_edited_one_is_outdated_and_export_asks(app, passed):
    nudge(passed.state.result.part("contours"), "GTV")
    assert list(statuses(passed).items())[:3] == [
        ("Brainstem", "Outdated"),
        ("SpinalCord", "Outdated"),
        ("GTV", "Edited"),
    ]
    passed.click("exportButton", [False])
    assert "have not reached 2 rebuilt structures" in app.user.asked[0]


def test_edited_originals_are_pointed_out_and_export_asks(app, passed, loaded):
    assert not passed.text("obstacleLabel")
    nudge(loaded[2], "GTV")
    app.run_events()
    assert "original contours were edited" in passed.text("obstacleLabel")
    passed.click("exportButton", [False])
    assert "original contours were edited" in app.user.asked[0]


def test_an_export_knows_a_renamed_structure_and_says_what_the_report_lacks(app, passed, replay, tmp_path):
    contours = passed.state.result.part("contours")
    nudge(contours, "Parotid_L")
    segment(contours, "SpinalCord").SetName("Myelon")
    passed.click("exportButton", [tmp_path, "", tmp_path])
    assert "Myelon" in [row["name"] for row in json.loads(replay.given("--report").read_text())["structures"]]
    assert "The report does not cover your edits to Parotid_L." in passed.text("messageLabel")


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (
            lambda mr: slicer.util.updateVolumeFromArray(mr, slicer.util.arrayFromVolume(mr)[::-1].copy()),
            "Register again",
        ),
        (lambda mr: put_under([mr], rigid_matrix((0, 0, 0), (6, 0, 0))), "under the same transform as “MR”"),
    ],
    ids=["other voxels", "moved without the contours"],
)
def test_a_scan_that_changed_takes_the_verdict_down_and_stops_the_export(app, passed, loaded, change, advice):
    change(loaded[0])
    app.run_events()
    assert passed.text("headlineLabel").startswith("OUT OF DATE")
    passed.click("exportButton")
    assert advice in passed.text("reasonsLabel")
    assert advice in passed.text("messageLabel")


def test_the_segment_editor_moves_on_to_the_result_that_is_shown(app, passed):
    passed.click_row("structuresTable", "GTV")
    passed.click("editButton")
    app.select("PatchRegNet")
    passed.click("registerButton")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSegmentationNode() is passed.state.result.part("contours")


def test_coming_back_or_clicking_a_structure_puts_the_contours_on_their_own_scan(app, passed, loaded):
    layers = app.core.slices["Red"].GetSliceCompositeNode()
    app.select("Data")
    layers.SetBackgroundVolumeID(loaded[1].GetID())
    app.select("PatchRegNet")
    assert layers.GetBackgroundVolumeID() == loaded[0].GetID()
    layers.SetBackgroundVolumeID(loaded[1].GetID())
    passed.click_row("structuresTable", "GTV")
    assert layers.GetBackgroundVolumeID() == loaded[0].GetID()


def test_a_second_structure_set_of_the_plan_is_not_drawn_among_the_carried_contours(screen, case):
    load(case / "patient/contours.seg.nrrd", "Second plan")
    screen.app.run_events()
    screen.click("registerButton")
    assert visible_contours() == [screen.state.result.part("contours")]


def test_yesterdays_carried_contours_are_not_taken_for_the_plans(app, passed, loaded, case):
    for scan in loaded[:2]:  # Plain files have no frame of reference to tell them apart.
        scan.SetAttribute("AdaptiveRegistration.Scan", "{}")
    as_if_from_dicom(load(case / "patient/fixed.nrrd", "Next MR"), date="20240305")
    app.run_events()
    passed.pick("contoursSelector", "MR result")
    assert passed.text("obstacleLabel") == "“MR result: contours” belongs to “MR”, not to “CT”."

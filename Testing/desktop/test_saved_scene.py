import numpy as np
import pytest
import slicer

from adaptreg.geometry.volume import Volume
from slicer_host.staging import as_if_from_dicom, draw, load, mask_of, same_points, through, visible_contours, voxels_mm

LABELS = (
    "headlineLabel",
    "reasonsLabel",
    "rigidLabel",
    "correctLabel",
    "obstacleLabel",
    "rulesSection",
    "advancedSection",
)


def test_settings_result_and_edits_survive_saving_and_loading(app, screen, loaded, replay, case, tmp_path):
    screen.unfold("rules")
    screen.click_row("rulesTable", "Bone_Mandible")
    screen.pick("actionBox", "Carry rigidly")
    screen.unfold("advanced")
    screen.click("weightsButton", ['C:\\Büro\\"a" & <b>; 100%.safetensors'])
    screen.click("registerButton")
    contours = screen.state.result.part("contours")
    gtv = mask_of(contours, "GTV")
    draw(contours, "GTV", Volume(gtv.values, gtv.grid.box((1, 0, 0), np.add(gtv.grid.size, (1, 0, 0)))))
    screen.click("checkerboardButton")
    points = voxels_mm(gtv)

    def seen():
        shown = [screen.text(name) for name in LABELS], screen.rows("structuresTable"), screen.state.options
        return shown, through(screen.state.result.part("transform"), points)

    before = seen()
    assert before[0][0][3] == "Refine will follow GTV."
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "day.mrb"))
    slicer.mrmlScene.Clear(False)
    app.run_events()
    assert not screen["reviewSection"].isVisible()
    assert screen.text("rulesSection") == "Structure rules: all deform", "nothing of one patient is left for the next"
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "day.mrb"), True)
    app.run_events()
    assert seen()[0] == before[0]
    np.testing.assert_allclose(seen()[1], before[1], atol=1e-3)
    assert slicer.mrmlScene.GetFirstNodeByName("Checkerboard") is None
    assert visible_contours() == [screen.state.result.part("contours")]
    screen.click("reportButton")
    assert app.user.opened[0].read_text(encoding="utf-8") == (case / "result/report.html").read_text(encoding="utf-8")
    screen.click("refineButton")
    assert replay.option("--corrected-contours")


def test_tomorrows_scan_takes_one_click_and_overwrites_nothing(app, registered, case):
    screen, today = registered, registered.state.result
    kept, gtv = app.core.data_nodes(), voxels_mm(mask_of(today.part("contours"), "GTV"))
    tomorrow = as_if_from_dicom(load(case / "patient/fixed.nrrd", "Next MR"), date="20240305")
    app.run_events()
    assert screen.text("fixedScan").endswith("5 Mar 2024")
    assert not screen["reviewSection"].isVisible(), "today's verdict does not stand beside tomorrow's scan"
    assert not visible_contours()
    screen.click("registerButton")
    assert screen.state.result.inputs.fixed is tomorrow
    assert screen.state.result.inputs.contours is today.inputs.contours
    assert set(kept) < set(app.core.data_nodes())
    assert same_points(gtv, voxels_mm(mask_of(today.part("contours"), "GTV")))
    screen.unfold("scans")
    screen.pick("fixedSelector", "MR")
    assert visible_contours() == [today.part("contours")]


@pytest.mark.parametrize(("date", "back"), [("20240305", False), ("20240301", True)])
def test_a_scan_loaded_in_another_module_is_not_shown_under_todays_contours(app, registered, case, date, back):
    contours = registered.state.result.part("contours")
    app.select("Data")
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTextNode")
    app.run_events()
    assert visible_contours() == [contours]
    as_if_from_dicom(load(case / "patient/fixed.nrrd", "Other MR"), date=date)
    app.run_events()
    assert not visible_contours()
    app.select("PatchRegNet")
    assert visible_contours() == [contours] * back


def test_tomorrows_scan_is_noticed_though_an_older_one_was_deleted_to_make_room(app, screen, case):
    older = as_if_from_dicom(load(case / "patient/fixed.nrrd", "Older"), date="20240301")
    screen.click("registerButton")
    app.select("Data")
    slicer.mrmlScene.RemoveNode(older)
    tomorrow = as_if_from_dicom(load(case / "patient/fixed.nrrd", "Next MR"), date="20240305")
    app.select("PatchRegNet")
    assert screen.state.inputs.fixed is tomorrow

import numpy as np
import pytest
import slicer

from adaptreg.geometry.rigid import rigid_matrix
from slicer_host.screen import Screen
from slicer_host.staging import as_if_from_dicom, load, put_under


def chosen(screen):
    return [screen[f"{role}Selector"].box.currentText() for role in ("moving", "contours", "fixed")]


def refused(screen):
    assert not screen.usable("registerButton")
    return screen.text("obstacleLabel")


def test_an_empty_scene_says_what_to_do_and_the_rest_is_folded_away(app, replay):
    screen = Screen(app)
    assert refused(screen) == "Load and choose both scans."
    assert not any(screen[name].isVisible() for name in ("deviceBox", "rulesTable", "reviewSection", "cancelButton"))


def test_inputs_fill_themselves_in_with_patient_and_date(screen):
    assert chosen(screen) == ["CT", "Plan", "MR"]
    assert screen.text("movingScan") == "Phantom Test · ID P1\nCT · 2 Jan 2024"
    assert screen.text("fixedScan") == "Phantom Test · ID P1\nMR · 4 Mar 2024"
    assert screen.usable("registerButton")


@pytest.mark.parametrize("order", [("fixed", "moving"), ("moving", "fixed")])
def test_plain_files_fill_in_whichever_is_loaded_first(app, replay, case, order):
    screen = Screen(app)
    for name in (*(f"{role}.nrrd" for role in order), "contours.seg.nrrd"):
        load(case / "patient" / name)
        app.run_events()
    assert chosen(screen) == ["moving", "contours", "fixed"]
    assert screen.text("fixedScan") == "Patient not known\ndate not known"


def test_the_liver_module_starts_from_the_mr_unless_the_contours_are_on_the_ct(app, replay, case):
    load(case / "patient/moving.nrrd", "CT"), load(case / "patient/fixed.nrrd", "MR")
    screen = Screen(app, "DiffeoSwinReg")
    assert chosen(screen) == ["MR", "None", "CT"]
    assert "none will be carried" in screen.text("obstacleLabel")
    load(case / "patient/contours.seg.nrrd", "Plan")
    app.run_events()
    assert chosen(screen) == ["CT", "Plan", "MR"]


def test_the_newest_scan_is_taken_but_never_a_dose_and_a_choice_is_kept(app, screen, case):
    as_if_from_dicom(load(case / "patient/fixed.nrrd", "Older"), date="20240201")
    as_if_from_dicom(load(case / "patient/moving.nrrd", "Planned"), date="20240901", modality="RTDOSE")
    app.run_events()
    assert chosen(screen)[2] == "MR"
    screen.pick("fixedSelector", "Older")
    screen.pick("contoursSelector", "None")
    as_if_from_dicom(load(case / "patient/fixed.nrrd", "Newer"), date="20240305")
    app.run_events()
    assert chosen(screen) == ["CT", "None", "Older"]


def test_an_undated_copy_does_not_outrank_a_scan_that_comes_later(app, screen, case):
    load(case / "patient/fixed.nrrd", "Cropped")
    app.run_events()
    assert chosen(screen)[2] == "Cropped"
    as_if_from_dicom(load(case / "patient/fixed.nrrd", "Next MR"), date="20240305")
    app.run_events()
    assert chosen(screen)[2] == "Next MR"


def test_contours_from_a_plain_file_that_lie_on_the_other_scans_voxels_are_refused(screen, case):
    screen.pick("movingSelector", "CT")
    load(case / "patient/truth.seg.nrrd", "Drawn today")
    screen.app.run_events()
    screen.pick("contoursSelector", "Drawn today")
    assert refused(screen) == "“Drawn today” belongs to “MR”, not to “CT”."


def test_two_patients_are_refused_and_an_exception_covers_only_those_scans(app, screen, replay, case):
    for patient in ("P2", "P3"):
        as_if_from_dicom(load(case / "patient/fixed.nrrd", patient), patient, date="20240401")
    app.run_events()
    assert refused(screen) == "These are different patients: IDs P3 and P1."
    screen.unfold("advanced")
    screen.click("patientsBox")
    screen.click("registerButton")
    assert "--different-patients" in replay.job["arguments"]
    screen.unfold("scans")
    screen.pick("fixedSelector", "P2")
    assert "different patients" in refused(screen)


def test_an_id_that_slicer_made_up_is_no_other_patient(app, screen, case):
    as_if_from_dicom(load(case / "patient/fixed.nrrd", "No ID"), patient_id="", date="20240401")
    app.run_events()
    assert chosen(screen)[2] == "No ID"
    assert screen.usable("registerButton")


def test_contours_of_another_scan_are_refused(app, screen, loaded):
    _, ct, plan = loaded
    plan.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    screen.pick("movingSelector", "MR")
    assert chosen(screen) == ["MR", "None", "CT"]
    screen.pick("contoursSelector", "Plan")
    assert refused(screen) == "“Plan” belongs to “CT”, not to “MR”."


def test_contours_left_behind_by_a_pre_alignment_are_refused(app, screen, loaded):
    _, ct, plan = loaded
    put_under([ct], rigid_matrix((0, 0, 0), (8, 0, 0)))
    app.run_events()
    assert refused(screen) == "Put “Plan” under the same transform as “CT”."
    plan.SetAndObserveTransformNodeID(ct.GetTransformNodeID())
    app.run_events()
    assert screen.usable("registerButton")


def test_other_obstacles_are_named(app, screen, loaded, case):
    mr, _, plan = loaded
    mr.SetAndObserveTransformNodeID(load(case / "result/transform.h5").GetID())
    app.run_events()
    assert "under a warping transform" in refused(screen)
    mr.SetAndObserveTransformNodeID(None)
    screen.pick("contoursSelector", "Plan")
    plan.GetSegmentation().RemoveAllSegments()
    app.run_events()
    assert refused(screen) == "“Plan” holds no structures."
    slicer.util.updateVolumeFromArray(mr, np.zeros((1, 8, 8), np.int16))
    app.run_events()
    assert refused(screen) == "“MR” is not a 3-D grey-scale image."
    screen.pick("movingSelector", "CT")
    screen.pick("fixedSelector", "CT")
    assert refused(screen) == "The same scan is chosen twice."

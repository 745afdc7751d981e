import json
import os
import tempfile
from pathlib import Path

import pytest
import slicer

from slicer_host.screen import Screen
from slicer_host.staging import visible_contours


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def start_and_hang(screen, replay):
    replay.plan("register", hang=True)
    screen.click("registerButton", wait=False)
    screen.app.run_until(lambda: screen.text("stageLabel") == "Aligning region by region…")
    assert is_running(replay.job["pid"])


def temporary_files():
    return list(Path(tempfile.gettempdir()).iterdir())


def test_register_gives_a_transform_and_contours_and_shows_them(app, screen, loaded, replay):
    mr, ct, plan = loaded
    voxels = [data.GetMTime() for data in (mr.GetImageData(), ct.GetImageData(), plan.GetSegmentation())]
    screen.click("registerButton")
    result = screen.state.result
    assert result.part("transform").IsA("vtkMRMLTransformNode")
    assert (
        result.part("contours").GetSegmentation().GetNumberOfSegments() == plan.GetSegmentation().GetNumberOfSegments()
    )
    assert visible_contours() == [result.part("contours")]
    assert all(view.GetSliceCompositeNode().GetBackgroundVolumeID() == mr.GetID() for view in app.core.slices.values())
    assert voxels == [data.GetMTime() for data in (mr.GetImageData(), ct.GetImageData(), plan.GetSegmentation())]
    assert json.loads(replay.given("--scans").read_text())["fixed"]["date"] == "2024-03-04"
    assert screen["fixedSelector"].box.count() == 3, "the warped image and the maps are not offered as scans"
    assert not temporary_files()


def test_progress_is_shown_and_cancel_leaves_no_worker_node_or_file(app, screen, replay):
    before = app.core.data_nodes()
    start_and_hang(screen, replay)
    assert screen["progressBar"].value() == 40
    assert not screen.usable("fixedSelector")
    screen.click("cancelButton", wait=False)
    assert not is_running(replay.job["pid"])
    assert (app.core.data_nodes(), temporary_files()) == (before, [])
    assert screen.text("messageLabel") == "Cancelled. Nothing was changed."
    assert screen.usable("registerButton")


def test_cancel_at_once_never_gives_the_worker_its_job(app, screen, replay):
    screen.click("registerButton", wait=False)
    screen.click("cancelButton")
    assert replay.job is None


def test_cancel_while_the_result_is_loading_takes_it_out_again(app, screen):
    before = app.core.data_nodes()
    screen.click("registerButton", wait=False)
    app.run_until(lambda: len(app.core.data_nodes()) > len(before) + 2)
    screen.click("cancelButton")
    assert app.core.data_nodes() == before


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ({"crash": True}, "most likely for lack of memory"),
        ({"error": "out of memory; close other programs"}, "Out of memory; close other programs."),
        ({"error": "{folder}/fixed image.nrrd: every voxel has one value"}, "Fixed image: every voxel has one value."),
        ({"raise": "DLL load failed"}, "ImportError: DLL load failed"),
    ],
)
def test_a_worker_that_fails_gives_a_plain_message_and_an_unchanged_scene(app, screen, replay, plan, said):
    before = app.core.data_nodes()
    replay.plan("register", **plan)
    screen.click("registerButton")
    assert said in screen.text("messageLabel")
    assert (app.core.data_nodes(), temporary_files()) == (before, [])
    assert screen.usable("registerButton")


def test_a_worker_that_cannot_start_is_reported(app, loaded, monkeypatch):
    monkeypatch.setenv("PATH", "")
    screen = Screen(app)
    screen.click("registerButton")
    assert "PythonSlicer, was not found" in screen.text("messageLabel")


def test_a_fall_back_from_the_gpu_is_said(screen, replay):
    replay.report_instead(lambda report: report.update(notes=["The GPU ran out of memory, so the CPU was used."]))
    screen.click("registerButton")
    assert screen.text("messageLabel") == "The GPU ran out of memory, so the CPU was used."


def test_closing_the_scene_ends_the_run(app, screen, replay):
    start_and_hang(screen, replay)
    app.core.scene.Clear(False)
    app.run_events()
    assert not is_running(replay.job["pid"])
    assert (app.core.data_nodes(), temporary_files()) == ([], [])
    assert screen.text("obstacleLabel") == "Load and choose both scans."


def test_files_that_a_crash_of_slicer_left_go_at_the_next_start(app, replay):
    from adaptreg.desktop.tasks import scratch

    left, in_use = scratch.make(), scratch.make()
    (left / "fixed image.nrrd").write_text("")
    os.utime(left, (0, 0))
    Screen(app)
    assert temporary_files() == [in_use]
    in_use.rmdir()


def test_quitting_ends_the_run(app, screen, replay):
    start_and_hang(screen, replay)
    app.unload_widgets()
    assert not is_running(replay.job["pid"])


@pytest.mark.parametrize("stage", ["Preparing…", "Loading…"])
def test_deleting_an_input_during_the_run_leaves_no_result(app, screen, loaded, stage):
    screen.click("registerButton", wait=False)
    app.run_until(lambda: screen.text("stageLabel") == stage)
    slicer.mrmlScene.RemoveNode(loaded[0])
    before = len([node for node in app.core.data_nodes() if "result" not in node.GetName()])
    screen.wait()
    assert "An input was deleted" in screen.text("messageLabel")
    assert len(app.core.data_nodes()) <= before


def test_a_run_goes_on_while_another_module_is_open(app, screen):
    screen.click("registerButton", wait=False)
    app.select("Volumes")
    screen.wait()
    app.select("PatchRegNet")
    assert screen.text("headlineLabel")


def test_advanced_settings_reach_the_worker_and_show_when_folded(screen, replay, tmp_path):
    screen.unfold("advanced")
    screen.pick("deviceBox", "Processor")
    screen.pick("stopBox", "Stop after aligning region")
    screen.click("weightsButton", [tmp_path / "our own.safetensors"])
    screen.click("registerButton")
    assert [replay.option(name) for name in ("--method", "--device", "--stop-after")] == [
        "patchregnet",
        "cpu",
        "patches",
    ]
    assert replay.option("--weights") == str(tmp_path / "our own.safetensors")
    assert screen.text("advancedSection") == "Advanced: stops early, own weights"


def test_commissioning_files_and_opens_its_report(app, screen, replay, case, tmp_path):
    replay.plan("commission", outputs=case / "result", verdict="pass")
    screen.unfold("advanced")
    screen.click("commissionButton", [tmp_path])
    (report,) = app.user.opened
    assert report.is_file()
    assert report.parent.parent == tmp_path
    assert screen.text("messageLabel").startswith("Commissioning: PASS.")


def test_sample_data_loads_the_synthetic_patient_ready_to_register(app, replay):
    screen = Screen(app)
    load, thumbnail = app.samples["Synthetic neck"]
    load(None)
    screen.wait()
    assert thumbnail.is_file()
    assert "SYNTHETIC" in screen.text("fixedScan")
    assert screen.state.inputs.contours
    assert screen.usable("registerButton")

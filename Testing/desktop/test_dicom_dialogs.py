import pytest

from slicer_host.screen import Screen


@pytest.fixture
def registered(screen, replay):
    replay.report_instead(lambda report: [part.update(verdict="pass") for part in (report, *report["structures"])])
    screen.click("registerButton")
    return screen


@pytest.fixture
def destination(replay, tmp_path):
    for name in ("exported", "destination"):
        (tmp_path / name).mkdir()
    (tmp_path / "exported/RTSTRUCT.dcm").write_text("")
    replay.plan("export", outputs=tmp_path / "exported")
    return tmp_path / "destination"


@pytest.fixture
def in_database(app, loaded, tmp_path):
    for image in loaded[:2]:
        path = app.database.files[image.GetAttribute("DICOM.instanceUIDs").split()[0]] = tmp_path / image.GetName()
        path.write_text("")
    yield
    app.database.files.clear()


def test_sources_are_found_by_their_instance_uids_and_no_export_replaces_another(
    registered, in_database, replay, destination
):
    for _ in range(2):
        registered.click("exportButton", [destination])
    assert [replay.option(name) for name in ("--fixed", "--moving")] == [
        str(destination.parent / n) for n in ("MR", "CT")
    ]
    assert registered["activity"].y() > registered["reviewSection"].y(), "the outcome is told beside the button"
    assert replay.given("--fixed-loaded").is_file()
    assert len(list(destination.glob("*/RTSTRUCT.dcm"))) == 2
    assert "--export-failed" not in replay.job["arguments"]


def test_sources_that_are_not_found_are_asked_for(app, registered, replay, destination, tmp_path):
    registered.click("exportButton", [""])
    assert replay.job["arguments"][0] == "register"
    registered.click("exportButton", [tmp_path, "", destination])
    assert "Where are the DICOM files of “MR”?" in app.user.asked
    assert (replay.option("--fixed"), replay.option("--transform")) == (str(tmp_path), None)


@pytest.mark.parametrize("whole", [True, False])
def test_a_failed_result_or_structure_takes_a_confirmation(app, screen, in_database, replay, destination, whole):
    replay.report_instead(lambda report: (report if whole else report["structures"][1]).update(verdict="fail"))
    screen.click("registerButton")
    screen.click("exportButton", [False])
    assert "FAILED" in app.user.asked[0]
    assert not list(destination.iterdir())
    screen.click("exportButton", [True, destination])
    assert list(destination.iterdir())
    assert ("--export-failed" in replay.job["arguments"]) == whole


def test_an_export_that_fails_halfway_leaves_nothing(registered, in_database, destination, monkeypatch):
    def disk_full(source, target):
        target.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", disk_full)
    registered.click("exportButton", [destination])
    assert "Check its free space" in registered.text("messageLabel")
    assert not list(destination.iterdir())


@pytest.mark.parametrize(("rival", "answer", "option"), [("scan", "7", "--series"), ("set", "RS2", "--contours")])
def test_a_folder_with_several_candidates_asks_which(app, replay, tmp_path, rival, answer, option):
    """The refusals and the outputs are the real command's."""
    import dicom_samples
    from adaptreg.errors import InputError
    from adaptreg.jobs.convert import convert

    folder, volume = tmp_path / "dicom", dicom_samples.noise()
    first = dicom_samples.write_image_series(folder, volume, "MR", SeriesNumber=7, SeriesDescription="T2")[0]
    if rival == "scan":
        dicom_samples.write_image_series(folder, volume, "MR", prefix="B", SeriesNumber=8)
    else:
        for name in ("RS1", "RS2"):
            rois = {name: [dicom_samples.circle(volume.grid.to_mm((5, 5, 3)), 4)]}
            dicom_samples.save(folder / name, dicom_samples.structure_set(first, rois))
        answer = folder / answer
    with pytest.raises(InputError) as refusal:
        convert(folder, tmp_path / "out")
    convert(folder, tmp_path / "out", **{option[2:]: answer})
    replay.plan("convert", error=str(refusal.value), unless=option, outputs=tmp_path / "out")
    screen = Screen(app)
    screen.click("loadButton", [folder, answer])
    assert "several" in app.user.asked[1]
    assert "--" not in app.user.asked[1].replace(str(tmp_path), "") + screen.text("messageLabel")
    assert replay.option(option) == str(answer)
    assert screen.state.inputs.moving.GetName() == "MR 2024-01-02 T2"

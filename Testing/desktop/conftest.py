import tempfile

import pytest

SPACING_MM = 4.0


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """A coarse synthetic neck with an oblique MR, and what the command makes of it. Most tests replay that."""
    import numpy as np

    from adaptreg.cli.main import run
    from adaptreg.files.images import write_image
    from adaptreg.files.segmentation import write_segmentation
    from adaptreg.phantoms.patient import View, make_patient

    folder = tmp_path_factory.mktemp("case")
    files = folder / "patient"
    files.mkdir()
    patient = make_patient("neck", 0, spacing_mm=SPACING_MM, fixed_view=View("oblique"))
    for role in ("fixed", "moving"):
        write_image(files / f"{role}.nrrd", getattr(patient, role))
    write_segmentation(files / "contours.seg.nrrd", patient.moving_structures, patient.moving.grid)
    write_segmentation(files / "truth.seg.nrrd", patient.fixed_structures, patient.fixed.grid)
    header, pairs = (
        "fixed_x,fixed_y,fixed_z,moving_x,moving_y,moving_z",
        (patient.landmarks_fixed_mm, patient.landmarks_moving_mm),
    )
    np.savetxt(files / "landmarks.csv", np.hstack(pairs), delimiter=",", header=header, comments="")
    images = ["--fixed", files / "fixed.nrrd", "--moving", files / "moving.nrrd"]
    more = ["--contours", files / "contours.seg.nrrd", "--out", folder / "result", "--uncompressed"]
    assert run([str(argument) for argument in ("register", *images, *more)]) == 0
    return folder


@pytest.fixture(scope="session")
def _application():
    from slicer_host.application import Application

    return Application()


@pytest.fixture
def app(_application, tmp_path, monkeypatch):
    """An empty scene. The test fails if Slicer logs an error, or if a temporary file is left."""
    import vtk

    log, temporary = vtk.vtkStringOutputWindow(), tmp_path / "Temp für Jürgen"
    vtk.vtkOutputWindow.SetInstance(log)
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    _application.use_python()
    _application.user.__init__()
    yield _application
    _application.reset()
    _application.raise_faults()
    # Slicer logs the second whenever it loads a scene whose views were oblique.
    assert log.GetOutput().count("ERROR") == log.GetOutput().count("preset name: Reformat"), log.GetOutput()
    assert not list(temporary.iterdir())


@pytest.fixture
def replay(app, case, tmp_path):
    from slicer_host.replay import Replay

    return Replay(app, tmp_path / "replay", case)


@pytest.fixture
def loaded(app, case):
    """The MR, the CT and its contours, as Slicer's own modules leave them."""
    from slicer_host.staging import as_if_from_dicom, load

    mr = as_if_from_dicom(load(case / "patient/fixed.nrrd", "MR"), date="20240304")
    ct = as_if_from_dicom(load(case / "patient/moving.nrrd", "CT"), date="20240102", modality="CT")
    return mr, ct, load(case / "patient/contours.seg.nrrd", "Plan")


@pytest.fixture
def screen(app, replay, loaded):
    from slicer_host.screen import Screen

    return Screen(app)


@pytest.fixture
def registered(screen):
    screen.click("registerButton")
    assert screen.state.result, screen.text("messageLabel")
    return screen

"""The panel with the real command behind it. Each run here costs seconds, so there are few."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer

import dicom_samples
from adaptreg.cli.main import run
from adaptreg.files.dicom.dose import read_dose
from adaptreg.files.images import open_image
from adaptreg.files.structures import read_structures
from adaptreg.files.transforms import read_transform, write_transform
from adaptreg.files.volumes import read_volume
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.transform import Transform
from slicer_host.screen import Screen
from slicer_host.staging import draw, mask_of, put_under, same_points, through, voxels_mm


@pytest.fixture(autouse=True)
def no_spare_worker(app, monkeypatch):
    """It would load torch once more after every run."""
    monkeypatch.setattr("adaptreg.desktop.tasks.worker.Spare.warm", lambda self: None)


def structures(path, case):
    return {s.name: s.mask for s in read_structures(path, open_image(case / "patient/fixed.nrrd"), [])}


def assert_same_as_command(result, out, case):
    points = np.loadtxt(case / "patient/landmarks.csv", delimiter=",", skiprows=1)[:, :3]
    theirs = sitk.ReadTransform(str(out / "transform.h5"))
    wanted = [theirs.TransformPoint(point) for point in points.tolist()]
    np.testing.assert_allclose(through(result.part("transform"), points), wanted, atol=0.01)
    for name, mask in structures(out / "contours.seg.nrrd", case).items():
        assert same_points(voxels_mm(mask_of(result.part("contours"), name)), voxels_mm(mask)), name


def test_an_oblique_scan_under_nested_parents_gives_the_commands_result(app, loaded, case, tmp_path):
    mr, ct, plan = loaded
    shared = rigid_matrix((30, -20, 45), (300, 10, -80))
    mr_to_world = put_under([mr], rigid_matrix((0, 3, 0), (2, 0, -4)), shared)
    ct_to_world = put_under([ct, plan], rigid_matrix((2, 0, 0), (0, 5, 0)), rigid_matrix((0, 0, -3)), shared)
    write_transform(tmp_path / "start.tfm", Transform(np.linalg.inv(ct_to_world) @ mr_to_world))
    files = {role: case / f"patient/{role}.nrrd" for role in ("fixed", "moving")}
    files |= {"contours": case / "patient/contours.seg.nrrd", "start": tmp_path / "start.tfm", "out": tmp_path / "out"}
    assert run(["register", *(f"--{option}={path}" for option, path in files.items())]) == 0

    screen = Screen(app)
    screen.click("registerButton")
    result = screen.state.result
    assert_same_as_command(result, tmp_path / "out", case)
    assert {result.part(role).GetTransformNodeID() for role in ("contours", "warped")} == {mr.GetTransformNodeID()}


def test_one_corrected_contour_halves_the_error_near_it(app, screen, replay, case):
    """The replayed result is made wrong on purpose, by 7 mm everywhere; the real worker then refines it."""
    outputs = replay.report_instead(lambda report: None)
    good = read_transform(outputs / "transform.h5")
    write_transform(outputs / "transform.h5", Transform(rigid_matrix((0, 0, 0), (4, 4, 4)) @ good.linear, good.spline))
    screen.click("registerButton")
    wrong, truth = screen.state.result, structures(case / "patient/truth.seg.nrrd", case)["Parotid_L"]
    draw(wrong.part("contours"), "Parotid_L", truth)
    app.run_events()
    app.use_python()
    screen.panel.session.spare.release()
    screen.click("refineButton")

    from adaptreg.phantoms.patient import make_patient

    refined = screen.state.result
    assert refined.node is not wrong.node, screen.text("messageLabel")
    near = voxels_mm(truth)
    wanted = make_patient("neck", 0, spacing_mm=8).true_moving_points(near)
    before, after = (
        np.linalg.norm(through(r.part("transform"), near) - wanted, axis=1).mean() for r in (wrong, refined)
    )
    assert after < before / 2
    assert slicer.util.arrayFromVolume(refined.part("jacobian")).min() > 0
    assert same_points(voxels_mm(mask_of(refined.part("contours"), "Parotid_L")), near)


def test_a_planning_export_goes_in_and_edited_contours_come_out_as_dicom(app, case, tmp_path):
    ct, mr = (read_volume(case / f"patient/{role}.nrrd") for role in ("moving", "fixed"))
    planning = dicom_samples.write_image_series(tmp_path / "plan", ct, "CT")
    today = dicom_samples.write_image_series(tmp_path / "heute", mr, "MR", StudyDate="20240304")
    middle = np.array(ct.grid.size) // 2
    rings = [dicom_samples.circle(ct.grid.to_mm(middle + np.array([0, 0, k])), 16) for k in range(-4, 5)]
    rois = {"PTV_70/35": rings, "Rückenmark": rings[:4], "Iso": [("POINT", ct.grid.to_mm([middle]))]}
    dicom_samples.save(tmp_path / "plan/RS", dicom_samples.structure_set(planning[0], rois, {"PTV_70/35": "PTV"}))
    dose_grid = Grid.centred((20, 20, 20), 8, ct.grid.centre_mm)
    dicom_samples.save(tmp_path / "plan/RD", dicom_samples.ramp_dose(planning[0], dose_grid))

    screen = Screen(app)
    screen.click("loadButton", [tmp_path / "plan"])
    screen.click("loadButton", [tmp_path / "heute"])
    assert screen.text("fixedScan") == "Phantom Test · ID P1\nMR · 4 Mar 2024"
    screen.click("registerButton")
    result = screen.state.result
    edited = mask_of(result.part("contours"), "PTV_70/35")
    draw(result.part("contours"), "Rückenmark", edited)
    app.run_events()
    (tmp_path / "for planning").mkdir()
    doubted = any(row[1] == "Fail" for row in screen.rows("structuresTable"))  # These rings follow no anatomy.
    screen.click("exportButton", [True] * doubted + [tmp_path / "for planning"])

    (out,) = (tmp_path / "for planning").iterdir()
    assert {path.name for path in out.iterdir()} == {
        "RTSTRUCT.dcm",
        "REG.dcm",
        "REG_rigid.dcm",
        "RTDOSE.dcm",
        "report.html",
    }
    written = pydicom.dcmread(out / "RTSTRUCT.dcm")
    assert [roi.ROIName for roi in written.StructureSetROISequence] == list(rois)
    assert written.StructureSetROISequence[0].ReferencedFrameOfReferenceUID == today[0].FrameOfReferenceUID
    assert written.RTROIObservationsSequence[0].RTROIInterpretedType == "PTV"
    _, cord, iso = read_structures(out / "RTSTRUCT.dcm", open_image(tmp_path / "heute"), [])
    assert same_points(voxels_mm(cord.mask), voxels_mm(edited))
    np.testing.assert_allclose(through(result.part("transform"), iso.points_mm), ct.grid.to_mm([middle]), atol=0.05)
    dose = read_dose(out / "RTDOSE.dcm").volume
    at_iso = dose.values[tuple(dose.grid.to_index(iso.points_mm[0]).round().astype(int)[::-1])]
    assert at_iso == pytest.approx(dicom_samples.ramp_gy(ct.grid.to_mm(middle)), abs=0.15)

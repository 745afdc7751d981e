"""The jobs with DICOM on both sides, on a synthetic patient."""

import json
import shutil

import numpy as np
import pydicom
import pytest

import adaptreg
from adaptreg import InputError
from adaptreg.cli.main import run
from adaptreg.files.images import open_image, read_image, write_image
from adaptreg.files.structures import read_dose, read_structures
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from adaptreg.jobs.export import export
from adaptreg.jobs.inputs import read_inputs
from adaptreg.jobs.request import Request
from dicom_samples import circle, ramp_dose, ramp_gy, rigid_registration, save, structure_set, write_image_series
from job_samples import as_arguments, centres_mm, contents, dice, mapped_by_itk, report_of, small_patient, whole_mask

ISOCENTRE_MM = np.array([[5.0, 10, 20]])
DICOM_FILES = {"RTSTRUCT.dcm", "REG.dcm", "REG_rigid.dcm", "RTDOSE.dcm"}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A planning export in `ct`, today's scan in `mr`, and another day's, of the same geometry, in `noise`."""
    patient, folder = small_patient(), tmp_path_factory.mktemp("clinic")
    ct, mr = write_image_series(folder / "ct", patient.moving), write_image_series(folder / "mr", patient.fixed, "MR")
    noise = Volume(np.random.default_rng(0).uniform(0, 999, patient.fixed.grid.shape), patient.fixed.grid)
    write_image_series(folder / "noise", noise, "MR")
    heights = [float(image.ImagePositionPatient[2]) for image in ct]
    rois = {
        "Drüse": [circle((20, 5, z), 18) for z in heights if 0 < z < 40],
        "long": [circle((0, 20, z), 12) for z in heights],
        "iso": [("POINT", ISOCENTRE_MM)],
    }
    save(folder / "ct" / "RS", structure_set(ct[0], rois, {"Drüse": "CTV", "iso": "ISOCENTER"}))
    save(folder / "ct" / "RD", ramp_dose(ct[0], Grid.centred((40, 40, 40), 8.0)))
    save(folder / "REG", rigid_registration(mr[0], ct[0], rigid_matrix((0, 0, 0), (3, 4, 5))))
    return folder


@pytest.fixture(scope="module")
def result(clinic):
    planned = dict.fromkeys(("moving", "contours", "dose"), clinic / "ct")
    return adaptreg.register(clinic / "mr", **planned, out=clinic / "out", warped_series=True).out


def on_mr(path, clinic):
    return read_structures(path, open_image(clinic / "mr"))


def assert_same_contours(found, wanted):
    grid = small_patient().fixed.grid
    assert [(s.name, s.kind) for s in found] == [(s.name, s.kind) for s in wanted]
    assert min(dice(whole_mask(a, grid), whole_mask(b, grid)) for a, b in zip(found[:2], wanted, strict=False)) > 0.97


def test_a_planning_export_comes_back_as_dicom_on_the_daily_scan(clinic, result):
    assert set(contents(result)) > DICOM_FILES and report_of(result)["fixed"]["Patient ID"] == "P1"
    found = on_mr(result / "RTSTRUCT.dcm", clinic)
    assert_same_contours(found, read_structures(result / "contours.seg.nrrd"))
    np.testing.assert_allclose(mapped_by_itk(result, found[2].points_mm), ISOCENTRE_MM, atol=0.01)
    rois = pydicom.dcmread(result / "RTSTRUCT.dcm").StructureSetROISequence
    assert ["CUT OFF" in roi.ROIDescription for roi in rois] == [False, True, False]
    dose, core = read_dose(result / "RTDOSE.dcm", open_image(clinic / "mr")).volume, np.s_[9:-9:5, 9:-9:5, 9:-9:5]
    wanted = ramp_gy(mapped_by_itk(result, centres_mm(dose.grid)[core].reshape(-1, 3)))
    np.testing.assert_allclose(dose.values[core].ravel(), wanted, atol=0.002)
    series, image = (read_image(result / name).volume for name in ("warped_dicom", "warped.nii.gz"))
    np.testing.assert_allclose(series.values, image.values, atol=0.5)


def test_a_rigid_registration_is_the_start(clinic, tmp_path):
    adaptreg.register(clinic / "mr", clinic / "ct", tmp_path, start=clinic / "REG", skip="linear", stop_after="linear")
    np.testing.assert_allclose(mapped_by_itk(tmp_path, np.zeros((1, 3))), [[-3, -4, -5]], atol=1e-4)


def test_a_failed_verdict_withholds_dicom_from_every_job(clinic, result, tmp_path):
    out, drawn = shutil.copytree(result, tmp_path / "out"), {"contours": clinic / "ct" / "RS"}
    asked = as_arguments(
        fixed=clinic / "noise", moving=clinic / "ct", out=out, skip="linear", stop_after="linear", **drawn
    )
    assert run(["register", *asked, "--overwrite"]) == 3
    assert not list(out.rglob("*.dcm")) and not (out / "warped_dicom").exists() and (out / "contours.seg.nrrd").exists()
    applied = adaptreg.apply(out / "transform.h5", clinic / "noise", tmp_path / "a", source=clinic / "ct", **drawn)
    assert applied.verdict == "fail" and not list(applied.out.glob("*.dcm"))
    with pytest.raises(InputError, match="--export-failed"):
        export(clinic / "noise", tmp_path / "b", contours=out / "contours.seg.nrrd")
    assert run(["register", *asked, "--overwrite", "--export-failed"]) == 3 and (out / "RTSTRUCT.dcm").exists()


def test_two_patients_are_refused_unless_that_is_meant(clinic, tmp_path):
    write_image_series(tmp_path / "other", small_patient().fixed, "MR", "P2")
    asked = {"fixed": tmp_path / "other", "moving": clinic / "ct", "out": tmp_path / "out", "stop_after": "linear"}
    with pytest.raises(InputError, match="--different-patients"):
        adaptreg.register(**asked)
    assert not (tmp_path / "out").exists() and adaptreg.register(**asked, different_patients=True).verdict != "pass"


def test_apply_writes_dicom_on_the_moving_image_too(clinic, result, tmp_path):
    given = {"source": clinic / "mr", "contours": result / "RTSTRUCT.dcm"}
    adaptreg.apply(result / "transform.h5", clinic / "ct", tmp_path, inverse=True, **given)
    ct = open_image(clinic / "ct")
    back, original = (read_structures(path, ct) for path in (tmp_path / "RTSTRUCT.dcm", clinic / "ct"))
    assert dice(whole_mask(back[0], ct.grid), whole_mask(original[0], ct.grid)) > 0.9
    np.testing.assert_allclose(back[2].points_mm, ISOCENTRE_MM, atol=0.1)


def test_apply_refuses_another_days_scan_and_unchecked_dicom(clinic, result, tmp_path):
    with pytest.raises(InputError, match="frame of reference of the fixed image"):
        adaptreg.apply(result / "transform.h5", clinic / "noise", tmp_path, source=clinic / "ct", dose=clinic / "ct")
    with pytest.raises(InputError, match="--source"):
        adaptreg.apply(result / "transform.h5", clinic / "mr", tmp_path, dose=clinic / "ct")


def test_convert_gives_what_slicer_loads(clinic, tmp_path):
    assert run(["convert", *as_arguments(input=clinic / "ct" / "IM0", out=tmp_path)]) == 0
    scan, ct = json.loads((tmp_path / "scan.json").read_text()), small_patient().moving
    assert (scan["patient_id"], scan["dose_units"], len(scan["instance_uids"])) == ("P1", "GY", ct.grid.size[2])
    np.testing.assert_array_equal(read_image(tmp_path / "image.nrrd").volume.values, ct.values)
    gland, _, iso = read_structures(tmp_path / "contours.seg.nrrd")
    assert (gland.name, gland.kind, iso.kind) == ("Drüse", "CTV", "ISOCENTER")
    assert gland.volume_cc == pytest.approx(np.pi * 1.8**2 * 4, rel=0.08)
    assert {"dose.nrrd", "points.mrk.json"} < set(contents(tmp_path))


def test_export_writes_what_register_does(clinic, result, tmp_path):
    files = {"contours": "contours.seg.nrrd", "points": "points.mrk.json", "transform": "transform.h5"}
    files |= {"dose": "dose.nii.gz", "warped": "warped.nii.gz"}
    write_image(tmp_path / "loaded.nrrd", small_patient().fixed)
    given = {option: result / name for option, name in files.items()} | {"fixed_loaded": tmp_path / "loaded.nrrd"}
    out = export(clinic / "mr", tmp_path / "out", moving=clinic / "ct", dose_source=clinic / "ct" / "RD", **given).out
    assert set(contents(out)) > DICOM_FILES and pydicom.dcmread(out / "RTDOSE.dcm").DoseType == "EFFECTIVE"
    assert_same_contours(found := on_mr(out / "RTSTRUCT.dcm", clinic), on_mr(result / "RTSTRUCT.dcm", clinic))
    np.testing.assert_allclose(mapped_by_itk(result, found[2].points_mm), ISOCENTRE_MM, atol=0.01)
    assert "CUT OFF" in pydicom.dcmread(out / "RTSTRUCT.dcm").StructureSetROISequence[1].ROIDescription


@pytest.mark.parametrize("moved_mm", [0, 3])
def test_export_refuses_a_series_that_is_not_the_loaded_image(clinic, result, tmp_path, moved_mm):
    mr = small_patient().fixed
    grid = Grid(mr.grid.size, mr.grid.spacing_mm, mr.grid.origin_mm + moved_mm)
    write_image(tmp_path / "loaded.nrrd", Volume(mr.values, grid))
    given = {"fixed_loaded": tmp_path / "loaded.nrrd", "dose": result / "dose.nii.gz"}
    with pytest.raises(InputError, match="not the fixed image that was registered"):
        export(clinic / ("mr" if moved_mm else "noise"), tmp_path / "out", **given)


def test_a_structure_set_does_not_make_one_series_both_images(clinic, result, tmp_path):
    both, out = shutil.copytree(clinic / "ct", tmp_path / "both"), tmp_path / "out"
    shutil.copytree(clinic / "mr", both / "mr")
    for moving, named in ((both, None), (both, "CT"), (clinic / "ct", None)):
        with pytest.raises(
            InputError, match=r"both the fixed and the moving image; pick one with --fixed-series: .*MR"
        ):
            adaptreg.register(both, moving, out, contours=both, moving_series=named)
    transform = shutil.copy(result / "transform.h5", tmp_path / "alone.h5")
    with pytest.raises(InputError, match="--onto-series"):
        adaptreg.apply(transform, both, out, source=both, contours=both)
    assert not out.exists()
    for named, modality in (({"fixed_series": "MR"}, "MR"), ({"fixed_series": "CT", "moving_series": "CT"}, "CT")):
        inputs = read_inputs(Request(both, both, **named))
        assert (inputs.fixed.dicom.modality, inputs.moving.dicom.modality) == (modality, "CT")
    assert read_inputs(Request(clinic / "ct", clinic / "ct")).fixed.dicom.modality == "CT"

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import adaptreg
from adaptreg import InputError
from adaptreg.files.images import write_image
from adaptreg.files.itk import from_itk
from adaptreg.files.label_maps import label_map
from adaptreg.files.points import read_points, write_points
from adaptreg.files.segmentation import write_segmentation
from adaptreg.files.structures import read_structures
from adaptreg.files.tables import write_table
from adaptreg.geometry.structure import Points, Structure
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.rules import Rule, write_rules
from job_samples import (
    AWKWARD_NAMES,
    ball,
    centres_mm,
    centroid_mm,
    contents,
    dice,
    mapped_by_itk,
    report_of,
    small_patient,
    whole_mask,
    write_inputs,
)

RAMP = np.array([0.01, 0.02, 0.04])


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """One registration with everything on board: its options, the structures that went in, and its steps."""
    patient, folder = small_patient(), tmp_path_factory.mktemp("job") / "Zoë Müller 患者"
    options, grid, rng = write_inputs(folder, patient), patient.moving.grid, np.random.default_rng(0)
    names = AWKWARD_NAMES + [f"ball {n}" for n in range(31)]
    structures = [ball(name, grid, rng.uniform(5, 25, 3), 14, colour=tuple(rng.random(3))) for name in names]
    structures += [Structure("empty", (0, 1, 0), None), *patient.moving_structures]
    options |= {key: folder / name for key, name in (("points", "a.mrk.json"), ("dose", "a.mha"), ("rules", "a.json"))}
    write_segmentation(options["contours"], structures, grid)
    write_points(options["points"], Points(("=ball",), centroid_mm(structures[0])[None]))
    write_image(options["dose"], Volume(50 + centres_mm(grid) @ RAMP, grid))
    write_rules(options["rules"], [Rule("PTV", "rebuild", ("GTV",), margin_mm=5), Rule("Mandibel", "rigid")])
    write_segmentation(folder / "truth.seg.nrrd", patient.fixed_structures, patient.fixed.grid)
    before, steps = contents(folder), []
    out = folder.with_name("résultat 1")
    adaptreg.register(
        **options, reference=folder / "truth.seg.nrrd", out=out, progress=lambda *step: steps.append(step)
    )
    assert contents(folder) == before
    return options | {"out": out}, structures, steps


def test_every_file_is_written_and_every_step_is_timed(job):
    options, _, steps = job
    volumes = {f"{name}.nii.gz" for name in ("warped", "dose", "jacobian", "uncertainty")}
    others = {"transform.h5", "contours.seg.nrrd", "points.mrk.json", "report.html", "report.json", ".adaptreg.json"}
    assert set(contents(options["out"])) == volumes | others
    names, fractions = zip(*steps, strict=True)
    assert names == ("read", "linear", "patches", "network", "refinement", "propagate", "report", "write")
    assert list(fractions) == sorted(set(fractions)) and set(report_of(options["out"])["seconds"]) == set(names)


def test_all_structures_come_back_with_names_colours_and_order(job):
    options, structures, _ = job
    *found, ptv = read_structures(options["out"] / "contours.seg.nrrd")
    assert [(s.name, s.kind, bool(s.volume_cc)) for s in found] == [
        (s.name, s.kind, bool(s.volume_cc)) for s in structures
    ]
    np.testing.assert_allclose([s.colour for s in found], [s.colour for s in structures], atol=1e-5)
    report = report_of(options["out"])
    assert [row["name"] for row in report["structures"]] == [s.name for s in (*structures, ptv)]
    assert report["structures"][-1]["rule"] == "rebuild" and any("Mandibel" in note for note in report["notes"])
    assert np.median([scores["dice"] for scores in report["reference"].values()]) > 0.8
    page = (options["out"] / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "Rückenmark" in page


def test_points_dose_and_image_follow_the_saved_transform(job):
    (options, _, _), patient = job, small_patient()
    out, moving = options["out"], sitk.ReadImage(options["moving"], sitk.sitkFloat32)
    carried = read_points(out / "points.mrk.json")
    np.testing.assert_allclose(
        mapped_by_itk(out, carried.positions_mm), read_points(options["points"]).positions_mm, atol=0.01
    )
    np.testing.assert_allclose(
        carried.positions_mm[0], centroid_mm(read_structures(out / "contours.seg.nrrd")[0]), atol=1.5
    )
    dose, core = from_itk(sitk.ReadImage(out / "dose.nii.gz")), np.s_[10:-10:3, 15:-15:3, 15:-15:3]
    moving_mm = mapped_by_itk(out, centres_mm(patient.fixed.grid)[core].reshape(-1, 3))
    np.testing.assert_allclose(dose.values[core].ravel(), 50 + moving_mm @ RAMP, atol=0.001)
    warped = sitk.ReadImage(out / "warped.nii.gz")
    assert from_itk(warped).grid.same_as(patient.fixed.grid)
    wanted = sitk.Resample(moving, warped, sitk.ReadTransform(out / "transform.h5"))
    np.testing.assert_allclose(from_itk(warped).values[core], from_itk(wanted).values[core], atol=0.6)


def test_apply_repeats_the_result_and_keeps_label_values(job, tmp_path):
    (options, structures, _), grid = job, small_patient().moving.grid
    write_image(tmp_path / "labels.nii", label_map([replace(structures[0], label=700)], grid))
    adaptreg.apply(
        options["out"] / "transform.h5", options["fixed"], tmp_path / "out", contours=tmp_path / "labels.nii"
    )
    labels = from_itk(sitk.ReadImage(tmp_path / "out" / "labels.nii.gz"))
    first = read_structures(options["out"] / "contours.seg.nrrd")[0]
    np.testing.assert_array_equal(labels.values, 700 * whole_mask(first, small_patient().fixed.grid))


def test_apply_inverse_brings_everything_back(job, tmp_path):
    (options, structures, _), grid = job, small_patient().moving.grid
    out = options["out"]
    carried = {"contours": out / "contours.seg.nrrd", "points": out / "points.mrk.json", "dose": out / "dose.nii.gz"}
    adaptreg.apply(out / "transform.h5", options["moving"], tmp_path, inverse=True, source=options["fixed"], **carried)
    inside = whole_mask(structures[0], grid)
    assert dice(whole_mask(read_structures(tmp_path / "contours.seg.nrrd")[0], grid), inside) > 0.9
    points = [read_points(path).positions_mm for path in (tmp_path / "points.mrk.json", options["points"])]
    np.testing.assert_allclose(*points, atol=0.1)
    dose = from_itk(sitk.ReadImage(tmp_path / "dose.nii.gz")).values
    np.testing.assert_allclose(dose[inside], 50 + centres_mm(grid)[inside] @ RAMP, atol=0.02)


def test_apply_refuses_the_wrong_direction(job, tmp_path):
    options, out = job[0], tmp_path / "a"
    transform, points = options["out"] / "transform.h5", options["points"]
    with pytest.raises(InputError, match="it is the moving image, not the fixed"):
        adaptreg.apply(transform, options["moving"], out, points=points)
    with pytest.raises(InputError, match="it is the fixed image, not the moving"):
        adaptreg.apply(transform, options["fixed"], out, inverse=True, points=points)
    (tmp_path / "report.json").write_text('{"fixed": "by another program"}')
    with pytest.raises(InputError, match="does not cover"):
        adaptreg.apply(shutil.copy(transform, tmp_path), options["moving"], out, points=points)
    assert not out.exists()


def test_a_correction_moves_the_field_and_is_delivered_as_drawn(job, tmp_path):
    (options, _, _), grid = job, small_patient().fixed.grid
    earlier = options["out"]
    before = read_structures(earlier / "contours.seg.nrrd")
    drawn = ball(before[0].name, grid, centroid_mm(before[0]) + np.array([8, 0, 0]), 14)
    write_segmentation(tmp_path / "drawn.seg.nrrd", [drawn], grid)
    fixed_mm = np.array([[0.0, 30, -40]])
    moving_mm = mapped_by_itk(earlier, fixed_mm) + np.array([0, 5, 0])
    header = [f"{image}_{axis}" for image in ("fixed", "moving") for axis in "xyz"]
    write_table(tmp_path / "pairs.csv", header, np.hstack([fixed_mm, moving_mm]).tolist())
    guidance = {"corrected_contours": tmp_path / "drawn.seg.nrrd", "point_pairs": tmp_path / "pairs.csv"}
    out = adaptreg.register(**options | {"out": tmp_path / "out"}, correct=earlier / "transform.h5", **guidance).out
    np.testing.assert_array_equal(
        whole_mask(read_structures(out / "contours.seg.nrrd")[0], grid), whole_mask(drawn, grid)
    )
    assert np.linalg.norm(read_points(out / "points.mrk.json").positions_mm - centroid_mm(drawn)) < 4
    assert np.linalg.norm(mapped_by_itk(out, fixed_mm) - moving_mm) < 2.5
    assert report_of(out)["stages"] == ["guidance"]


def test_a_start_and_stated_facts_are_used(job, tmp_path):
    options = job[0]
    sitk.WriteTransform(sitk.TranslationTransform(3, (1, 2, 3)), tmp_path / "start.tfm")
    (tmp_path / "scans.json").write_text(json.dumps({"fixed": {"patient_id": "A-1"}}))
    asked = {
        "start": tmp_path / "start.tfm",
        "scans": tmp_path / "scans.json",
        "skip": "linear",
        "stop_after": "linear",
    }
    out = adaptreg.register(options["fixed"], options["moving"], tmp_path / "out", **asked).out
    np.testing.assert_allclose(mapped_by_itk(out, np.zeros((1, 3))), [[1, 2, 3]], atol=1e-4)
    assert report_of(out)["fixed"]["Patient ID"] == "A-1"


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"method": "demons"}, "expected one of patchregnet"),
        ({"method": "diffeoswin", "stop_after": "patches"}, "not a stage of diffeoswin"),
        ({"correct": "transform.h5"}, "needs --corrected-contours"),
        ({"warped_series": True}, "needs a DICOM series"),
        ({"contours": None}, "no structure has that name"),
        ({"dose": "nowhere.nii"}, "no such file"),
    ],
)
def test_requests_that_make_no_sense_are_refused(job, tmp_path, asked, cause):
    with pytest.raises(InputError, match=cause):
        adaptreg.register(**job[0] | {"out": tmp_path / "a" / "b"} | asked)
    assert not contents(tmp_path)

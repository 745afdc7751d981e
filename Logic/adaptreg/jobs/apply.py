"""More contours, points or dose through a saved transform."""

from __future__ import annotations

from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.images import holds_dicom, open_image
from adaptreg.files.transforms import read_transform
from adaptreg.jobs.delivery import WITHHELD, Delivery, Writer, check_covers
from adaptreg.jobs.inputs import patient_notes, read_cargo
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.progress import Progress, Steps, silent
from adaptreg.jobs.result import Result
from adaptreg.jobs.saved import SavedReport
from adaptreg.propagation.volumes import inverted

Location = Path | str | None


def apply(
    transform: Path | str,
    onto: Path | str,
    out: Path | str,
    *,
    inverse: bool = False,
    source: Location = None,
    contours: Location = None,
    points: Location = None,
    dose: Location = None,
    rules: Location = None,
    onto_series: str | None = None,
    source_series: str | None = None,
    different_patients: bool = False,
    export_failed: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Result:
    """Carry things drawn on the image `source` onto the image `onto`.

    That is from the moving image onto the fixed one, as `register` does, or with `inverse` the other way.
    The result has the verdict of the report beside the transform, if there is one.
    """
    transform, onto, out = Path(transform), Path(onto), Path(out)
    source, contours, points, dose, rules = (Path(p) if p else None for p in (source, contours, points, dose, rules))
    if not (contours or points or dose):
        raise InputError("nothing to carry: give --contours, --points or --dose")
    for path in filter(None, (contours, dose)):
        if not source and holds_dicom(path):
            raise InputError(f"{path}: give the image that it belongs to as --source, to check its patient and frame")
    steps = Steps(["read", "propagate", "write"], progress)
    steps.begin("read")
    with output_folder(out, overwrite, (transform, onto, source, contours, points, dose, rules)) as staging:
        fixed_to_moving, saved = read_transform(transform), SavedReport(None, transform)
        target = open_image(onto, onto_series, None, "--onto-series")
        origin = open_image(source, source_series, contours, "--source-series") if source else None
        fixed, moving = (origin, target) if inverse else (target, origin)
        notes = patient_notes(target, origin, different_patients) if origin else []
        saved.check_image("fixed", fixed)
        saved.check_image("moving", moving)
        if fixed:
            check_covers(transform, fixed_to_moving, fixed)
        cargo = read_cargo(origin, contours, points, dose, rules, notes, different_patients)

        steps.begin("propagate")
        with Writer(staging) as writer:
            delivery = Delivery(writer, cargo, inverted(fixed_to_moving) if inverse else fixed_to_moving, target.grid)
            solids = [structure for structure in delivery.structures if structure.occupancy or structure.share_cut_off]
            if solids and not any(structure.occupancy for structure in solids):
                raise InputError(f"{contours}: nothing of it lands on {onto}; check the direction, and --inverse")
            shares = ((s.name, max(s.share_cut_off, 0.01)) for s in solids if s.share_cut_off)
            notes += [f"{name}: {share:.0%} is cut off by the view." for name, share in shares]
            steps.begin("write")
            if target.dicom and saved.verdict == "fail" and not export_failed:
                notes.append(WITHHELD)
            elif target.dicom:
                delivery.write_dicom(target.dicom)
            writer.finish()
    return Result(out, saved.verdict, None, tuple(notes))

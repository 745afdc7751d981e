"""Work that ends in a folder of the user's: the DICOM export, and commissioning."""

from __future__ import annotations

import itertools
import shutil
import time
from pathlib import Path

from adaptreg.desktop.scene import to_files
from adaptreg.desktop.scene.options import Options
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.scans import dicom_source, scan_of
from adaptreg.desktop.scene.segments import segments_of, shapes_of
from adaptreg.desktop.tasks.task import Steps


def export(result: Result, fixed: Path, moving: Path | None, parent: Path, confirmed: bool, folder: Path) -> Steps:
    """The contours as they are now, edits included. Ends with the new folder, and the worker's notes.

    `fixed` and `moving` are the images' DICOM sources; without the second there is no registration object.
    `confirmed` lets a failed result through.
    """
    result.check_intact()
    inputs, out = result.inputs, folder / "out"
    segments, shapes = segments_of(result.part("contours")), shapes_of(result.part("contours"))
    # The worker finds by name what the view cut off, and the user may have renamed a structure.
    rows = [found | {"name": segments[key].GetName()} for key, found in result.findings.items() if key in segments]
    findings = to_files.write_json(folder / "report.json", result.report | {"structures": rows})
    arguments, notes = ["export", "--out", out, "--report", findings], []
    if changed := [*result.edited(shapes), *(key for key in segments if key not in result.facts["delivered"])]:
        notes.append(f"The report does not cover your edits to {', '.join(segments[k].GetName() for k in changed)}.")
    for role, source, image in (("fixed", fixed, inputs.fixed), ("moving", moving, inputs.moving)):
        if source:
            loaded = to_files.write_volume(folder / f"{role} image.nrrd", image, image)
            arguments += [f"--{role}", source, f"--{role}-loaded", loaded]
            if source.is_dir() and (uid := scan_of(image).series_uid):  # A file names its own series.
                arguments += [f"--{role}-series", uid]
            yield "prepare"
    for role, name, write in (
        ("contours", "contours.seg.nrrd", to_files.write_contours),
        ("points", "points.mrk.json", to_files.write_points),
    ):
        if node := result.part(role):
            arguments += [f"--{role}", write(folder / name, node, inputs.fixed)]
            yield "prepare"
    if moving:
        arguments += ["--transform", to_files.write_transform(folder / "transform.h5", result.part("transform"))]
    # Only its own file says whether a dose is in gray, so one from elsewhere is not sent to a planning system.
    planned = inputs.dose and dicom_source(inputs.dose)
    if (dose := result.part("dose")) and planned:
        arguments += [
            "--dose",
            to_files.write_volume(folder / "dose.nrrd", dose, inputs.fixed),
            "--dose-source",
            planned,
        ]
    elif dose:
        notes.append("The dose was left out, because its RTDOSE file was not found.")
    arguments += ["--different-patients"] * result.options.different_patients + ["--export-failed"] * confirmed
    done = yield arguments
    if report := result.part("report"):
        (out / "report.html").write_text(report.GetText(), encoding="utf-8")
    return _deliver(out, parent, "Propagated"), notes + done["messages"]


def commission(method: str, options: Options, parent: Path, folder: Path) -> Steps:
    """Of both methods, or of the one that a clinic's own weights are for. Ends with the new folder and the verdict."""
    own = ["--method", method, "--weights", options.weights_path] if options.weights else []
    done = yield ["commission", "--device", options.device, "--out", folder / "out", *own]
    return _deliver(folder / "out", parent, "Commissioning"), done["verdict"]


def _deliver(out: Path, parent: Path, title: str) -> Path:
    """A new folder each time, which appears whole or not at all."""
    name = f"{title} {time.strftime('%Y-%m-%d %H.%M')}"
    names = itertools.chain([name], (f"{name} ({n})" for n in itertools.count(2)))
    target = next(parent / name for name in names if not (parent / name).exists())
    partial = target.with_name(f".{target.name}.partial")
    try:
        # Not copytree, which also copies permissions: network shares refuse that.
        for file in filter(Path.is_file, out.rglob("[!.]*")):
            (partial / file.relative_to(out)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, partial / file.relative_to(out))
        return partial.rename(target)
    except OSError as error:
        raise OSError(f"Nothing could be written to {parent}. Check its free space and your rights to it.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)

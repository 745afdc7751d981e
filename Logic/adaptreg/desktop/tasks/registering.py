"""Register and Refine: nodes to files, the worker's `register`, and its files to nodes."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from adaptreg.desktop.scene import edits, fingerprints, from_files, nodes, space, to_files
from adaptreg.desktop.scene.corrections import new_pairs_mm
from adaptreg.desktop.scene.inputs import ROLES, Inputs
from adaptreg.desktop.scene.options import Options
from adaptreg.desktop.scene.overlays import copy_window
from adaptreg.desktop.scene.result import RESULT, Result, results_on
from adaptreg.desktop.scene.scans import scan_of
from adaptreg.desktop.scene.segments import shapes_of
from adaptreg.desktop.tasks.task import Steps
from adaptreg.errors import InputError
from adaptreg.geometry.grid import apply_matrix
from adaptreg.geometry.rigid import best_rigid_fit
from adaptreg.propagation.rules import write_rules

_VOLUME = "vtkMRMLScalarVolumeNode"
_OUTPUTS = (
    ("transform", "transform.h5", "vtkMRMLTransformNode", from_files.read_transform),
    ("warped", "warped.nii", _VOLUME, from_files.read_volume),
    ("jacobian", "jacobian.nii.gz", _VOLUME, from_files.read_volume),
    ("uncertainty", "uncertainty.nii.gz", _VOLUME, from_files.read_volume),
    ("dose", "dose.nii.gz", _VOLUME, from_files.read_volume),
    ("points", "points.mrk.json", "vtkMRMLMarkupsFiducialNode", from_files.read_points),
    ("contours", "contours.seg.nrrd", "vtkMRMLSegmentationNode", from_files.read_contours),
    ("report", "report.html", "vtkMRMLTextNode", from_files.read_text),
)


def register(method: str, inputs: Inputs, options: Options, folder: Path) -> Steps:
    """Ends with a Result."""
    if obstacle := inputs.obstacle(options.different_patients):
        raise InputError(obstacle)
    start = space.matrix_between(inputs.fixed, inputs.moving)
    facts = {"method": method, "corrected": [], "pairs_mm": [], "fingerprints": fingerprints.of_inputs(inputs)}
    arguments = yield from _write_inputs(method, inputs, options, folder)
    if start is not None and not space.is_identity(start):
        corners = space.volume_grid(inputs.fixed).corners_mm()
        rigid = best_rigid_fit(corners, apply_matrix(start, corners))
        arguments += ["--start", to_files.write_matrix(folder / "starting position.tfm", rigid)]
    if options.stop_after:
        arguments += ["--stop-after", options.stop_after]
    yield arguments
    return (yield from _load(inputs, options, facts, folder / "out"))


def refine(earlier: Result, folder: Path) -> Steps:
    """Ends with a new Result, and keeps the earlier one. The corrections that led to that one still count."""
    earlier.check_intact(*ROLES)
    inputs, contours, facts = earlier.inputs, earlier.part("contours"), earlier.facts
    lasting = {"method": facts["method"], "fingerprints": fingerprints.of_inputs(inputs)}
    arguments = yield from _write_inputs(facts["method"], inputs, earlier.options, folder)
    arguments += ["--correct", to_files.write_transform(folder / "transform.h5", earlier.part("transform"))]
    shapes = shapes_of(contours)
    corrected = {key: was["name"] for key, was in facts["delivered"].items() if was["name"] in facts["corrected"]}
    corrected = {key: name for key, name in corrected.items() if key in shapes and shapes[key].volume_cc}
    corrected |= edits.guiding(earlier, shapes)
    if corrected:
        path = to_files.write_contours(folder / "corrected contours.seg.nrrd", contours, inputs.fixed, corrected)
        arguments += ["--corrected-contours", path]
    if pairs_mm := facts["pairs_mm"] + new_pairs_mm(earlier).tolist():
        header = "fixed_x,fixed_y,fixed_z,moving_x,moving_y,moving_z"
        np.savetxt(folder / "point pairs.csv", pairs_mm, "%.4f", ",", header=header, comments="")
        arguments += ["--point-pairs", folder / "point pairs.csv"]
    yield arguments
    guidance = {"corrected": list(corrected.values()), "pairs_mm": pairs_mm}
    result = yield from _load(inputs, earlier.options, lasting | guidance, folder / "out")
    edits.carry_over(earlier, result, {key: shapes[key] for key in corrected})
    return result


def _write_inputs(method: str, inputs: Inputs, options: Options, folder: Path) -> Steps:
    """Ends with the command's arguments."""
    scans = {role: asdict(scan_of(getattr(inputs, role))) for role in ("fixed", "moving")}
    arguments = ["register", "--method", method, "--device", options.device, "--out", folder / "out", "--uncompressed"]
    arguments += ["--scans", to_files.write_json(folder / "scans.json", scans)]
    if options.weights:
        arguments += ["--weights", options.weights_path]
    if options.different_patients:
        arguments += ["--different-patients"]
    if options.rules and inputs.contours:
        write_rules(folder / "rules.json", options.rules)
        arguments += ["--rules", folder / "rules.json"]
    for role, name, write in (
        ("fixed", "fixed image.nrrd", to_files.write_volume),
        ("moving", "moving image.nrrd", to_files.write_volume),
        ("contours", "contours.seg.nrrd", to_files.write_contours),
        ("points", "points.mrk.json", to_files.write_points),
        ("dose", "dose.nrrd", to_files.write_volume),
    ):
        if node := getattr(inputs, role):
            arguments += [f"--{role}", write(folder / name, node, node if role == "fixed" else inputs.moving)]
            yield "prepare"
    return arguments


def _load(inputs: Inputs, options: Options, facts: dict[str, Any], out: Path) -> Steps:
    earlier = len(results_on(inputs.fixed))
    name, outputs = f"{inputs.fixed.GetName()} result{f' {earlier + 1}' if earlier else ''}", {}
    with nodes.NewNodes() as new:
        for role, file, class_name, read in _OUTPUTS:
            if (out / file).exists():
                yield "load"
                outputs[role] = read(out / file, new.add(class_name, f"{name}: {role}", role))
        yield "load"
        if not all(nodes.in_scene(node) for node in inputs.nodes().values() if node):
            raise InputError("An input was deleted during the registration.")
        for role, node in outputs.items():
            if role != "report":
                from_files.beside(inputs.fixed, node)
        if "contours" in outputs:
            outputs["contours"].SetReferenceImageGeometryParameterFromVolumeNode(inputs.fixed)
        copy_window(inputs.moving, outputs["warped"])
        report = json.loads((out / "report.json").read_text(encoding="utf-8"))
        node = new.add("vtkMRMLScriptedModuleNode", name, RESULT)
        result = Result.record(node, inputs, options, outputs, facts | {"report": report})
        nodes.put_in_folder(name, outputs.values())
    return result

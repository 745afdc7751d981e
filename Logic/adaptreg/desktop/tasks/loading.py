"""A scan and what was drawn on it, from a DICOM folder or the synthetic patient, into the scene."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from adaptreg.desktop.scene import from_files, nodes, scans
from adaptreg.desktop.scene.inputs import DRAWN_ON, Inputs
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.tasks.task import Steps

_VOLUME = "vtkMRMLScalarVolumeNode"
_BELONGINGS = (
    ("contours", "contours.seg.nrrd", "vtkMRMLSegmentationNode", from_files.read_contours),
    ("points", "points.mrk.json", "vtkMRMLMarkupsFiducialNode", from_files.read_points),
    ("dose", "dose.nrrd", _VOLUME, from_files.read_volume),
)
_SOFT_TISSUE_WINDOW = (400, 40)


def load_dicom(source: Path, choices: dict[str, str], folder: Path) -> Steps:
    """Ends with the image, and the worker's notes. `choices` are options of `convert`, such as `--series`."""
    out = folder / "out"
    yield ["convert", "--input", source, "--out", out, *(part for choice in choices.items() for part in choice)]
    facts = json.loads((out / "scan.json").read_text(encoding="utf-8"))
    name = " ".join(filter(None, (facts["modality"], facts["date"], facts["description"])))
    with nodes.NewNodes() as new:
        image = yield from _read_scan(new, out / "image.nrrd", name, facts)
        belongings = yield from _read_belongings(new, out, image)
        if "dose" in belongings:
            scans.stamp(belongings["dose"], facts | {"modality": "RTDOSE", "source": facts["dose_source"]})
        nodes.put_in_folder(name, new.nodes)
    return image, facts["notes"]


def load_patient(site: str, spacing_mm: float, folder: Path) -> Steps:
    """Ends with the Inputs."""
    out = folder / "out"
    yield ["phantom", "--site", site, "--spacing", spacing_mm, "--out", out]
    patient = {"patient_name": f"Synthetic {site}", "patient_id": f"SYNTHETIC-{site.upper()}"}
    with nodes.NewNodes() as new:
        moving = yield from _read_scan(new, out / "moving.nrrd", f"Synthetic {site} CT", patient | {"modality": "CT"})
        fixed = yield from _read_scan(new, out / "fixed.nrrd", f"Synthetic {site} MR", patient | {"modality": "MR"})
        belongings = yield from _read_belongings(new, out, moving)
        nodes.put_in_folder(patient["patient_name"], new.nodes)
    return Inputs(fixed, moving, **belongings)


def load_patient_and_truth(site: str, spacing_mm: float, folder: Path) -> Steps:
    """Ends with the Inputs, the true contours, and landmarks as rows of a fixed point and its true moving point."""
    inputs = yield from load_patient(site, spacing_mm, folder)
    truth = nodes.add("vtkMRMLSegmentationNode", f"{inputs.fixed.GetName()}: true contours", "truth")
    from_files.read_contours(folder / "out/truth.seg.nrrd", truth)
    truth.SetReferenceImageGeometryParameterFromVolumeNode(inputs.fixed)
    landmarks = np.genfromtxt(folder / "out/landmarks.csv", delimiter=",", names=True, encoding="utf-8-sig")
    columns = [landmarks[f"{image}_{axis}"] for image in ("fixed", "moving") for axis in "xyz"]
    return inputs, truth, np.column_stack(columns)


def _read_scan(new: nodes.NewNodes, path: Path, name: str, facts: dict[str, Any]) -> Steps:
    yield "load"
    image = from_files.read_volume(path, new.add(_VOLUME, name))
    scans.stamp(image, facts)
    if facts["modality"] == "CT":
        image.GetDisplayNode().SetAutoWindowLevel(False)
        image.GetDisplayNode().SetWindowLevel(*_SOFT_TISSUE_WINDOW)
    return image


def _read_belongings(new: nodes.NewNodes, out: Path, image: Node) -> Steps:
    found = {}
    for role, file, class_name, read in _BELONGINGS:
        if (out / file).exists():
            yield "load"
            found[role] = read(out / file, new.add(class_name, f"{image.GetName()}: {role}"))
            found[role].SetNodeReferenceID(DRAWN_ON, image.GetID())
    if "contours" in found:
        found["contours"].SetReferenceImageGeometryParameterFromVolumeNode(image)
    return found

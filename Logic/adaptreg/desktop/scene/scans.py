"""Whose scan a node is, and where its DICOM files are."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import slicer

from adaptreg.desktop.scene.nodes import Node

_ATTRIBUTE = "AdaptiveRegistration.Scan"
_INSTANCE_UIDS = "DICOM.instanceUIDs"


@dataclass(frozen=True)
class Scan:
    """Each fact is empty where it is not known."""

    patient_name: str = ""
    patient_id: str = ""
    birth_date: str = ""
    date: str = ""
    """YYYY-MM-DD."""
    modality: str = ""
    description: str = ""
    frame_uid: str = ""
    series_uid: str = ""
    source: str = ""
    """The file or folder that the panel loaded it from."""


def stamp(node: Node, facts: dict[str, Any]) -> None:
    """Keeps what the worker's scan.json says with the node, so that it is saved with the scene."""
    kept = {field.name: facts.get(field.name) or "" for field in fields(Scan)}
    node.SetAttribute(_ATTRIBUTE, json.dumps({"format_version": 1, **kept}))


def scan_of(node: Node) -> Scan:
    if stamped := node.GetAttribute(_ATTRIBUTE):
        facts = json.loads(stamped)
        return Scan(**{field.name: facts.get(field.name, "") for field in fields(Scan)})
    return _from_subject_hierarchy(node)


def dicom_source(node: Node) -> Path | None:
    """A file or folder of the node's series, if one can still be found."""
    places = [scan_of(node).source]
    uids = (node.GetAttribute(_INSTANCE_UIDS) or "").split()
    database = slicer.app.dicomDatabase()
    if uids and database and database.isOpen:
        places.append(database.fileForInstance(uids[0]))
    return next((Path(place) for place in places if place and Path(place).exists()), None)


def _from_subject_hierarchy(node: Node) -> Scan:
    """Slicer's DICOM module puts a series under its study and its patient."""
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    item = hierarchy.GetItemByDataNode(node)
    if not item:
        return Scan()

    def fact(keyword: str) -> str:
        name = f"DICOM.{keyword}"
        return (hierarchy.GetItemAttribute(item, name) or hierarchy.GetAttributeFromItemAncestor(item, name)).strip()

    # Slicer makes up an ID for each study that has none; that is no evidence of two patients.
    made_up = fact("PatientID") == f"Patient-{fact('StudyInstanceUID')}"
    return Scan(
        patient_name=" ".join(fact("PatientName").replace("^", " ").split()),
        patient_id="" if made_up else fact("PatientID"),
        birth_date=_dashed(fact("PatientBirthDate")),
        date=_dashed(fact("SeriesDate") or fact("StudyDate")),
        modality=fact("Modality"),
        description=fact("SeriesDescription"),
        frame_uid=fact("FrameOfReferenceUID"),
        series_uid=hierarchy.GetItemUID(item, "DICOM"),
    )


def _dashed(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else date

"""Putting things into the scene and reading them back as Slicer's other modules do, without the extension's code."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def load(path, name=None, kind=None):
    kind = kind or {".seg": "Segmentation", ".h5": "Transform"}.get(path.suffixes[0], "ScalarVolume")
    node = slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", name or path.name.partition(".")[0])
    storage = node.CreateDefaultStorageNode()
    storage.UnRegister(None)
    storage.SetFileName(str(path))
    assert storage.ReadData(node, True)
    node.CreateDefaultDisplayNodes()
    return node


def as_if_from_dicom(node, patient_id="P1", date="20240102", modality="MR", name="Phantom^Test"):
    """The items and attributes that Slicer's DICOM module makes."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    patient = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), name)
    study = hierarchy.CreateStudyItem(patient, "Study")
    series = hierarchy.CreateItem(study, node)
    uid = f"1.2.{series}"
    hierarchy.SetItemUID(series, "DICOM", uid)
    for item, facts in (
        (patient, {"PatientID": patient_id or f"Patient-{uid}.0", "PatientName": name}),
        (study, {"StudyDate": date, "StudyInstanceUID": f"{uid}.0"}),
        (series, {"Modality": modality, "SeriesDate": "", "FrameOfReferenceUID": f"{uid}.1"}),
    ):
        for keyword, value in facts.items():
            hierarchy.SetItemAttribute(item, f"DICOM.{keyword}", value)
    node.SetAttribute("DICOM.instanceUIDs", f"{uid}.2 {uid}.3")
    return node


def put_under(nodes, *lps_matrices):
    """Nested parents, the innermost first. Returns the matrix from the nodes' own frame to the world."""
    to_world = np.eye(4)
    for matrix in lps_matrices:
        parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(FLIP @ matrix @ FLIP))
        for node in nodes:
            node.SetAndObserveTransformNodeID(parent.GetID())
        nodes, to_world = [parent], matrix @ to_world
    return to_world


def labelmap(mask):
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(*mask.grid.size)
    image.GetPointData().SetScalars(numpy_to_vtk(mask.values.astype(np.uint8).ravel(), deep=True))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(FLIP @ mask.grid.index_to_mm))
    return image


def draw(contours, name, mask):
    """Replaces a segment's voxels, or adds the segment, and leaves the others whole."""
    segmentation, logic = contours.GetSegmentation(), slicer.vtkSlicerSegmentationsModuleLogic
    key = segmentation.GetSegmentIdBySegmentName(name) or segmentation.AddEmptySegment("", name)
    segmentation.SeparateSegmentLabelmap(key)
    assert logic.SetBinaryLabelmapToSegment(labelmap(mask), contours, key, logic.MODE_REPLACE)


def mask_of(contours, name):
    """In the segmentation's own frame."""
    image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    contours.GetBinaryLabelmapRepresentation(contours.GetSegmentation().GetSegmentIdBySegmentName(name), image)
    image.GetImageToWorldMatrix(matrix)
    lps, extent = FLIP @ slicer.util.arrayFromVTKMatrix(matrix), np.array(image.GetExtent())
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    grid = Grid((1, 1, 1), spacing, lps[:3, 3], lps[:3, :3] / spacing).box(extent[::2], extent[1::2] + 1)
    return Volume(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape) > 0, grid)


def voxels_mm(mask):
    return mask.grid.to_mm(np.argwhere(mask.values)[:, ::-1])


def same_points(first_mm, second_mm):
    from scipy.spatial import KDTree

    return len(first_mm) == len(second_mm) and KDTree(first_mm).query(second_mm)[0].max() < 0.01


def through(transform, points_mm):
    """Fixed to moving, in LPS."""
    ras = (np.asarray(points_mm) @ FLIP[:3, :3]).tolist()
    return np.array([transform.GetTransformFromParent().TransformDoublePoint(point) for point in ras]) @ FLIP[:3, :3]


def visible_contours():
    nodes = slicer.mrmlScene.GetNodesByClass("vtkMRMLSegmentationNode")
    nodes.UnRegister(None)
    return [node for node in nodes if node.GetDisplayNode().GetVisibility()]

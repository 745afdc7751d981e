"""The real MRML scene, with the logics and slice views that the desktop application sets up around it."""

import slicer
import vtk

_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Texts": "vtkSlicerTextsLogic",
}
VIEW_SIZE = (420, 420)


class Core:
    def __init__(self, home):
        (home / "ColorFiles").mkdir()
        self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(self.scene)
        self.logic.SetTemporaryPath(str(home))
        self.logic.SetHomeDirectory(str(home))
        self.logic.SetShareDirectory(".")
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene)
        self._remote = slicer.vtkMRMLRemoteIOLogic()
        self._remote.SetMRMLScene(self.scene)
        self._remote.GetCacheManager().SetRemoteCacheDirectory(str(home / "cache"))
        self._remote.AddDataIOToScene()
        self._modules = {name: getattr(slicer, kind)() for name, kind in _LOGICS.items()}
        for name, module in self._modules.items():
            module.SetMRMLApplicationLogic(self.logic)
            module.SetMRMLScene(self.scene)
            self.logic.SetModuleLogic(name, module)
        self.logic.SetColorLogic(self._modules["Colors"])
        self.slices = {name: self._slice(name, *more) for name, *more in _VIEWS}
        collection = vtk.vtkCollection()
        for logic in self.slices.values():
            collection.AddItem(logic)
        self.logic.SetSliceLogics(collection)

    def _slice(self, name, orientation):
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(self.logic)
        logic.SetMRMLScene(self.scene)
        node = logic.AddSliceNode(name)
        node.SetDefaultOrientation(orientation)
        node.SetOrientationToDefault()
        logic.ResizeSliceNode(*VIEW_SIZE)
        return logic

    def data_nodes(self):
        """All but the singletons and the subject hierarchy, which are there before anything is loaded."""
        nodes = map(self.scene.GetNthNode, range(self.scene.GetNumberOfNodes()))
        views = {part for logic in self.slices.values() for part in _parts(logic)}
        kept = (node for node in nodes if not node.GetSingletonTag() and node not in views)
        return [node for node in kept if not node.IsA("vtkMRMLSubjectHierarchyNode")]


_VIEWS = (("Red", "Axial"), ("Green", "Coronal"), ("Yellow", "Sagittal"))


def _parts(logic):
    return logic.GetSliceModelNode(), logic.GetSliceModelDisplayNode(), logic.GetSliceModelTransformNode()

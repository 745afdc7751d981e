"""Small DICOM files as other makers' systems write them. Nothing here uses the product's writers."""

import warnings

import numpy as np
from pydicom import Dataset, dcmwrite
from pydicom import uid as uids
from pydicom.dataset import FileMetaDataset
from pydicom.uid import generate_uid

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume


def dataset(**values):
    made = Dataset()
    made.update(values)
    return made


def strings(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def save(path, made, syntax=uids.ExplicitVRLittleEndian, preamble=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # This is the one way of saving that pydicom 2 and 3 share.
        made.file_meta, made.preamble = FileMetaDataset(), None
        if preamble:
            made.file_meta.TransferSyntaxUID = syntax
        made.is_little_endian, made.is_implicit_VR = True, not preamble or syntax == uids.ImplicitVRLittleEndian
        dcmwrite(path, made, not preamble)
    return path


def noise(size=(12, 10, 8), spacing_mm=(1.5, 2, 3), direction=None, seed=0):
    grid = Grid.centred(size, spacing_mm, (10, -20, 30), direction)
    return Volume(np.random.default_rng(seed).integers(-1000, 1000, grid.shape).astype(np.int16), grid)


def _pixels(values):
    bits = 8 * values.itemsize
    return dataset(
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=values.shape[-2],
        Columns=values.shape[-1],
        BitsAllocated=bits,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int(values.dtype.kind == "i"),
        PixelData=values.tobytes(),
    )


def image_slices(volume, modality="CT", patient_id="P1", origins_mm=None, **changes):
    """A dataset for each slice. `origins_mm` moves the slices, and `changes` sets elements by keyword."""
    grid = volume.grid
    shared = dataset(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uids.CTImageStorage if modality == "CT" else uids.MRImageStorage,
        Modality=modality,
        ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        PatientID=patient_id,
        PatientName="Phantom^Test",
        PatientBirthDate="19700101",
        PatientPosition="HFS",
        StudyDate="20240102",
        StudyTime="120000",
        StudyID="1",
        StudyInstanceUID=generate_uid(),
        SeriesInstanceUID=generate_uid(),
        SeriesNumber=1,
        FrameOfReferenceUID=generate_uid(),
        ImageOrientationPatient=strings(grid.direction[:, :2].T),
        PixelSpacing=strings(grid.spacing_mm[1::-1]),
    )
    slices = []
    for k, plane in enumerate(volume.values):
        made = _pixels(np.round(plane).astype(np.int16))
        made.update({element.keyword: element.value for element in shared})
        made.SOPInstanceUID, made.InstanceNumber = generate_uid(), k + 1
        made.ImagePositionPatient = strings(grid.to_mm((0, 0, k)) if origins_mm is None else origins_mm[k])
        made.update(changes)
        slices.append(made)
    return slices


def save_slices(folder, slices, prefix="IM"):
    """Under names that have no extension and are not in the slices' order."""
    for name, made in zip(np.random.default_rng(1).permutation(len(slices)), slices, strict=True):
        save(folder / f"{prefix}{name}", made)
    return slices


def write_image_series(folder, volume, modality="CT", patient_id="P1", prefix="IM", **changes):
    """Returns the slices' datasets, in the volume's order."""
    return save_slices(folder, image_slices(volume, modality, patient_id, **changes), prefix)


def enhanced_image(slices):
    """The same slices as one file, with their geometry and scale in functional groups."""
    first = slices[0]
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleSlope", "RescaleIntercept")
    made = dataset(**{element.keyword: element.value for element in first if element.keyword not in moved})
    made.SOPClassUID, made.NumberOfFrames = uids.EnhancedCTImageStorage, len(slices)
    made.PixelData = b"".join(one.PixelData for one in slices)
    made.SharedFunctionalGroupsSequence = [
        dataset(
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[dataset(PixelSpacing=first.PixelSpacing)],
        )
    ]
    made.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=one.ImagePositionPatient)],
            PixelValueTransformationSequence=[
                dataset(RescaleSlope=one.get("RescaleSlope", 1), RescaleIntercept=one.get("RescaleIntercept", 0))
            ],
        )
        for one in slices
    ]
    return made


def beside(image, sop_class, modality, **values):
    """Another object of this slice's patient and study."""
    same = {key: image[key].value for key in ("SpecificCharacterSet", "PatientID", "PatientName", "StudyInstanceUID")}
    new = {"SOPInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    return dataset(SOPClassUID=sop_class, Modality=modality, **(same | new | values))


def circle(centre_mm, radius_mm, points=60):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return centre_mm + radius_mm * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def structure_set(image, rois, kinds=None):
    """From {name: [points or (geometric type, points)]}. The three sequences list the ROIs in different orders."""
    frame, series = image.FrameOfReferenceUID, dataset(SeriesInstanceUID=image.SeriesInstanceUID)
    study = dataset(RTReferencedSeriesSequence=[series])
    named, drawn, observed = [], [], []
    for n, (name, contours) in enumerate(rois.items()):
        number = 100 - 3 * n
        named.append(dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame))
        drawn.append(dataset(ReferencedROINumber=number, ROIDisplayColor=[255, 51 * (n % 6), 0]))
        observed.append(dataset(ReferencedROINumber=number, RTROIInterpretedType=(kinds or {}).get(name, "ORGAN")))
        if typed := [contour if isinstance(contour, tuple) else ("CLOSED_PLANAR", contour) for contour in contours]:
            drawn[-1].ContourSequence = [dataset(ContourGeometricType=t, ContourData=strings(p)) for t, p in typed]
    return beside(
        image,
        uids.RTStructureSetStorage,
        "RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[dataset(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=named,
        ROIContourSequence=drawn[::-1],
        RTROIObservationsSequence=observed[1:] + observed[:1],
    )


def voxel_centres(grid):
    return grid.to_mm(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1))


def ramp_gy(points_mm):
    return 30 + points_mm @ (0.01, 0.02, 0.04)


def ramp_dose(image, grid, offsets_mm=None):
    """`ramp_gy` on the planes of a grid, or on planes at these distances along the normal of its first."""
    normal = np.cross(*grid.direction[:, :2].T)
    if offsets_mm is None:
        offsets_mm = np.arange(grid.size[2]) * grid.spacing_mm[2] * (normal @ grid.direction[:, 2])
    points = voxel_centres(grid)[0] + np.outer(offsets_mm, normal)[:, None, None]
    made = beside(
        image,
        uids.RTDoseStorage,
        "RTDOSE",
        FrameOfReferenceUID=image.FrameOfReferenceUID,
        ImagePositionPatient=strings(grid.origin_mm),
        ImageOrientationPatient=strings(grid.direction[:, :2].T),
        PixelSpacing=strings(grid.spacing_mm[1::-1]),
        NumberOfFrames=len(offsets_mm),
        GridFrameOffsetVector=strings(offsets_mm),
        DoseGridScaling="1e-5",
        DoseUnits="GY",
        DoseType="EFFECTIVE",
        DoseSummationType="PLAN",
        ReferencedRTPlanSequence=[
            dataset(ReferencedSOPClassUID=uids.RTPlanStorage, ReferencedSOPInstanceUID=generate_uid())
        ],
    )
    made.update(_pixels(np.round(ramp_gy(points) / 1e-5).astype(np.uint32)))
    return made


def rigid_registration(registered, other, *other_to_registered):
    """Takes the frame of one slice into that of another, through the matrices in turn."""

    def entry(image, matrices):
        steps = [dataset(FrameOfReferenceTransformationMatrix=strings(matrix)) for matrix in matrices]
        return dataset(
            FrameOfReferenceUID=image.FrameOfReferenceUID, MatrixRegistrationSequence=[dataset(MatrixSequence=steps)]
        )

    return beside(
        registered,
        uids.SpatialRegistrationStorage,
        "REG",
        FrameOfReferenceUID=registered.FrameOfReferenceUID,
        RegistrationSequence=[entry(other, other_to_registered), entry(registered, [np.eye(4)])],
    )

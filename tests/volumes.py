"""A simulated MR series with one lesion, and its mask as annotation tools save it."""

import gzip
import io

import highdicom
import nibabel
import numpy as np
import pydicom
import SimpleITK
from builders import dicom, item
from pydicom.sr.codedict import codes

SPACING, ORIGIN = (0.8, 0.6, 2.5), np.array([-20.0, 13, 40])  # along rows, columns and slices
AXIAL = (1, 0, 0, 0, 1, 0)
# (slices, rows, columns), from foot to head. It is largest on slice 2.
LESION = np.zeros((8, 30, 40), bool)
LESION[2, 5:15, 8:20] = LESION[3, 7:13, 10:18] = True
ORGAN = np.zeros_like(LESION)
ORGAN[1:7, 2:25, 4:34] = True
LABELS = (ORGAN.astype(np.uint8) + LESION).astype(np.uint8)
VOXELS = (100 + 900 * LESION + np.arange(8)[:, None, None]).astype(np.uint16)
# From (column, row, slice) to RAS.
AFFINE = np.diag([-1, -1, 1, 1]) @ nibabel.affines.from_matvec(np.diag([0.6, 0.8, 2.5]), ORIGIN)
UID = "1.2.826.0.1.3680043.8.498"


def position(index):
    return (ORIGIN + np.array([0, 0, SPACING[2] * index])).tolist()


def slice_file(index, offset=0, prone=False, **attributes):
    pixels, corner = VOXELS[index] + offset, position(index)
    if prone:
        pixels, corner = (
            pixels[::-1, ::-1].copy(),
            np.add(corner, [39 * 0.6, 29 * 0.8, 0]).round(3).tolist(),
        )
    context = dict.fromkeys(
        (
            "PatientName",
            "PatientBirthDate",
            "PatientSex",
            "StudyID",
            "StudyDate",
            "StudyTime",
            "AccessionNumber",
        ),
        "",
    )
    return dicom(
        pixels,
        SOPClassUID=pydicom.uid.MRImageStorage,
        Modality="MR",
        PatientID="1",
        StudyInstanceUID=f"{UID}.1",
        SeriesInstanceUID=f"{UID}.2",
        FrameOfReferenceUID=f"{UID}.3",
        ImagePositionPatient=corner,
        ImageOrientationPatient=[-v if prone else v for v in AXIAL],
        PixelSpacing=list(SPACING[:2]),
        SliceThickness=SPACING[2],
        **context | attributes,
    )


def series(folder, slices=range(8), offset=0, **attributes):
    folder.mkdir(exist_ok=True)
    for index in slices:
        (folder / f"{(5 * index) % 8}-{offset}.dcm").write_bytes(
            slice_file(index, offset, **attributes)
        )
    return folder


def enhanced(order):
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=list(AXIAL))],
        PixelMeasuresSequence=[item(PixelSpacing=list(SPACING[:2]))],
    )
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=position(i))]) for i in order]
    return dicom(
        VOXELS[order],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )


def nifti(voxels, affine=AFFINE):
    return gzip.compress(nibabel.Nifti1Image(voxels.T.astype(np.int16), affine).to_bytes(), mtime=0)


def itk(path, voxels, compressed=True, **notes):
    image = SimpleITK.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
    image.SetSpacing((0.6, 0.8, 2.5))
    image.SetOrigin(ORIGIN.tolist())
    for key, value in notes.items():
        image.SetMetaData(key, str(value))
    SimpleITK.WriteImage(image, path, compressed)
    return path


def segmentation(kind="BINARY", lesion_only=False):
    """Written by highdicom, which leaves out empty frames and orders the rest from head to foot."""
    sources = [pydicom.dcmread(io.BytesIO(slice_file(index))) for index in range(8)]
    descriptions = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in ((1, "Liver"), (2, "Tumor"))
    ]
    names = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"),
        "x",
    )
    pixels = (
        LABELS
        if kind == "LABELMAP"
        else np.stack([ORGAN & (not lesion_only), LESION], axis=3).astype(np.uint8)
    )
    dataset = highdicom.seg.Segmentation(
        sources, pixels, kind, descriptions, f"{UID}.4", 2, f"{UID}.5", 1, **names
    )
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def structure_set():
    def contours(mask):
        for index in np.flatnonzero(mask.any(axis=(1, 2))):
            rows, columns = np.nonzero(mask[index])
            ends = [
                (columns.min(), rows.min()),
                (columns.max(), rows.min()),
                (columns.max(), rows.max()),
                (columns.min(), rows.max()),
            ]
            points = [np.add(position(index), [0.6 * x, 0.8 * y, 0]) for x, y in ends]
            yield item(
                ContourGeometricType="CLOSED_PLANAR",
                ContourData=np.round(points, 3).ravel().tolist(),
            )

    dataset = item(
        SOPClassUID=pydicom.uid.RTStructureSetStorage,
        SOPInstanceUID=f"{UID}.6",
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            item(ROINumber=4, ROIName="Liver"),
            item(ROINumber=9, ROIName="Tumor"),
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=list(contours(mask)))
            for number, mask in ((9, LESION), (4, ORGAN))
        ],
    )
    dataset.save_as(file := io.BytesIO(), implicit_vr=True, enforce_file_format=True)
    return file.getvalue()

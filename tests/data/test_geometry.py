"""Every kind of mask lands on the lesion of every kind of image."""

import io

import nibabel
import numpy as np
import pydicom
import pytest
import volumes
from builders import SHARED, dicom, disc, encode, item, needs_shared, picture
from volumes import AFFINE, LABELS, LESION, ORGAN, VOXELS, enhanced, itk, nifti, series

from lesionboard.data.decode import open_stack, read_scan
from lesionboard.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore")


def scan_of(image, mask=None, **options):
    return read_scan(open_stack(image), masks=[mask] if mask else [], **options)


def assert_on_lesion(scan, value=1002):
    assert np.array_equal(scan.mask, scan.pixels >= 1000) and not scan.others
    assert (scan.mask.sum(), scan.pixels.max()) == (120, value)


def reoriented(voxels, orientation):
    return (
        nibabel.Nifti1Image(voxels.T.astype(np.int16), AFFINE).as_reoriented(orientation).to_bytes()
    )


def slicer(path):
    notes = {}
    for layer, name in enumerate(("Liver", "Tumor")):
        notes |= {
            f"Segment{layer}_Name": name,
            f"Segment{layer}_Layer": layer,
            f"Segment{layer}_LabelValue": 1,
        }
    return itk(path, np.stack([ORGAN, LESION], axis=3).astype(np.uint8), **notes)


IMAGES = {
    "series": lambda folder: series(folder),
    "series with a gap": lambda folder: series(folder, [0, 1, 2, 3, 6, 7]),
    "prone series": lambda folder: series(folder, prone=True),
    "one prone slice": lambda _: volumes.slice_file(2, prone=True),
    "enhanced, head to foot": lambda _: enhanced(list(range(8))[::-1]),
    "enhanced, shuffled": lambda _: enhanced([3, 7, 0, 5, 2, 6, 1, 4]),
    "nifti": lambda _: reoriented(VOXELS, [[1, -1], [0, 1], [2, -1]]),
    "nrrd": lambda folder: itk(folder / "image.nrrd", VOXELS).read_bytes(),
    "mhd": lambda folder: itk(folder / "image.mhd", VOXELS),
}


@pytest.fixture(scope="module")
def masks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masks")
    finer = LABELS.repeat(2, axis=1).repeat(2, axis=2)
    halves = nibabel.affines.from_matvec(np.diag([0.5, 0.5, 1]), [-0.25, -0.25, 0])
    return {
        "nifti": (nifti(LABELS), "2"),
        "sagittal nifti": (reoriented(LABELS, [[2, 1], [0, -1], [1, 1]]), "2"),
        "finer nifti": (nifti(finer, AFFINE @ halves), "2.0"),
        "nrrd": (itk(folder / "mask.nrrd", LABELS), "2"),
        "mha": (itk(folder / "mask.mha", LABELS).read_bytes(), "2"),
        "slicer": (slicer(folder / "mask.seg.nrrd"), "tumor"),
        "seg": (volumes.segmentation(), "Tumor"),
        "fractional seg": (volumes.segmentation("FRACTIONAL"), "2"),
        "label map seg": (volumes.segmentation("LABELMAP"), "tumor"),
        "rtstruct": (volumes.structure_set(), "tumor"),
    }


@pytest.mark.parametrize("name", IMAGES)
def test_every_mask_lands_on_the_lesion(name, masks, tmp_path):
    image = IMAGES[name](tmp_path)
    for kind, (mask, label) in masks.items():
        print(kind)
        assert_on_lesion(scan_of(image, mask, mask_label=label))
        with pytest.raises(DataError, match=r"2 labels.*`mask_label`"):
            scan_of(image, mask)


@pytest.mark.parametrize("affine", [None, np.eye(4)])
def test_a_mask_with_no_geometry_follows_its_volume_or_is_refused(affine, tmp_path):
    assert_on_lesion(scan_of(nifti(VOXELS), nifti(LESION, affine)))
    with pytest.raises(DataError, match="no qform or sform"):
        scan_of(series(tmp_path), nifti(LESION, affine))
    for plane in (disc(), disc().T):
        assert np.array_equal(scan_of(encode(picture()), nifti(plane, affine)).mask, disc())
    with pytest.raises(DataError, match="rows cannot be told from columns"):
        scan_of(encode(picture(0, (48, 48))), nifti(disc((48, 48)), affine))


def test_a_mask_from_elsewhere_in_the_body_is_refused(tmp_path):
    for mask, label in ((nifti(LESION), None), (volumes.structure_set(), "9")):
        with pytest.raises(DataError, match="outside the image"):
            scan_of(series(tmp_path, [5, 6, 7]), mask, mask_label=label)


@pytest.mark.parametrize(
    "tag", ["TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber"]
)
def test_the_phase_is_chosen_or_asked_for(tag, tmp_path):
    for phase, slices in ((1, range(8)), (0, range(1, 8)), (2, range(8))):
        series(tmp_path, slices, 10 * phase, **{tag: phase + 1})
    volume = nifti(np.stack([VOXELS + 10 * phase for phase in range(3)]))
    for image in (tmp_path, volume):
        for phase in range(3):
            assert_on_lesion(scan_of(image, nifti(LESION), phase=str(phase)), 1002 + 10 * phase)
        with pytest.raises(DataError, match=r"3 phases: give `phase` \(0 to 2\)"):
            scan_of(image, nifti(LESION))
        with pytest.raises(DataError, match="`phase` is 'arterial'"):
            scan_of(image, nifti(LESION), phase="arterial")
    assert_on_lesion(scan_of(volume, nifti(LESION), frame=8 + 2), 1012)
    assert scan_of(encode(picture()), phase="arterial").frame == 0


def test_lesions_on_other_slices_are_findings_too():
    mask = LESION.copy()
    mask[6, 6:12, 9:15] = mask[0, 0, 0] = True
    assert [
        (f.frame, f.mask.sum(), f.pixels.min())
        for f in scan_of(nifti(VOXELS), nifti(mask)).findings
    ] == [
        (2, 120, 102),
        (6, 36, 106),
    ]


def test_a_segmentation_of_a_loop_names_its_frame():
    frames = np.stack([picture(seed) for seed in range(4)])
    source = item(
        DerivationImageSequence=[item(SourceImageSequence=[item(ReferencedFrameNumber=3)])]
    )
    mask = dicom(disc().astype(np.uint8), Modality="SEG", PerFrameFunctionalGroupsSequence=[source])
    assert np.array_equal(scan_of(dicom(frames), mask).pixels, frames[2])


def test_a_segmentation_beside_its_series_is_no_slice(tmp_path):
    (series(tmp_path) / "seg.dcm").write_bytes(volumes.segmentation())
    assert_on_lesion(scan_of(tmp_path, tmp_path / "seg.dcm", mask_label="tumor"))
    assert pydicom.dcmread(io.BytesIO(volumes.segmentation())).NumberOfFrames == 6 + 2


@pytest.mark.parametrize("name", ["own.mhd", "own.nhdr"])
def test_an_upload_cannot_name_a_file_to_read(name, tmp_path):
    header = itk(tmp_path / name, VOXELS, compressed=False).read_bytes()
    with pytest.raises(DataError, match="its voxels are in another file"):
        scan_of(header.replace(b"own.raw", str(tmp_path / "own.raw").encode()), frame=0)


@needs_shared
def test_the_reported_cases():
    def found(image, mask, **options):
        scan = scan_of(
            SHARED / "cases/geometry" / image, SHARED / "cases/geometry" / mask, **options
        )
        assert scan.pixels[scan.mask].min() >= 1000
        return scan

    assert found("prone.dcm", "prone-mask.nii.gz").box == (5, 10, 10, 10)
    assert found("head-to-foot.dcm", "mask.nii.gz").frame == 9
    assert found("series", "seg-descending.dcm").frame == found("gap", "mask.nii.gz").frame == 2
    assert found("phases", "mask.nii.gz", phase="1").pixels.max() == 1001

import gzip
import io
import json
import os
import struct
import zlib

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
from builders import SHARED, dicom, disc, encode, item, jpeg_dicom, needs_shared, picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_windowing, convert_color_space

from lesionboard.data.case import Box
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.data.formats.isolation import isolated
from lesionboard.data.views import View
from lesionboard.errors import DataError, LimitError

GREY = picture()
DEEP = GREY.astype(np.uint16)
COLOUR = np.dstack([picture(1), picture(2), picture(3)])
MASK = disc()


def scan_of(content, **options):
    return read_scan(open_stack(content), **options)


def nifti(volume, affine):
    return gzip.compress(nibabel.Nifti1Image(volume, affine).to_bytes())


def turned(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(np.rot90(GREY), kind, exif=exif)


LOSSLESS = {
    "bmp": encode(GREY, "BMP"),
    "pgm": encode(GREY, "PPM"),
    "16-bit pgm": encode(DEEP * 257, "PPM"),
    "rgb": encode(np.dstack([GREY] * 3)),
    "rgba": encode(np.dstack([GREY] * 3 + [np.full_like(GREY, 255)])),
    "palette": encode(Image.fromarray(GREY).convert("P")),
    "16-bit png": encode(DEEP * 257),
    "12 bits in 16": encode(DEEP * 16 + 7),
    "16-bit rgb png": cv2.imencode(".png", np.dstack([DEEP * 4] * 3))[1].tobytes(),
    "16-bit tiff": encode(DEEP * 16, "TIFF"),
    "float tiff": encode(GREY / np.float32(255), "TIFF"),
    "exif png": turned("PNG"),
    "exif tiff": turned("TIFF"),
    "dicom": dicom(GREY),
    "no preamble": dicom(GREY)[132:],
    "signed": dicom(GREY.astype(np.int16) * 8 - 1000),
    "monochrome1": dicom(4095 - DEEP * 16, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "negative slope": dicom(255 - GREY, RescaleSlope=-2, RescaleIntercept=9),
    "rle": dicom(GREY, syntax=uid.RLELossless),
    "jpeg-ls": dicom(DEEP * 16, syntax=uid.JPEGLSLossless),
    "jpeg 2000": dicom(DEEP * 16, syntax=uid.JPEG2000Lossless),
    "deflated": dicom(GREY, syntax=uid.DeflatedExplicitVRLittleEndian),
    "nifti": nifti(GREY.T[:, :, None], np.diag([-1, -1, 1, 1])),
    "nifti, stored the other way": nifti(GREY.T[::-1, ::-1, None], np.eye(4)),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_picture_gives_the_same_input_in_every_lossless_format(name):
    for view in (View(kind="whole", size=32), View(size=40)):
        expected = view.render(scan_of(encode(GREY), box=Box(9, 9, 20, 20)))
        assert np.array_equal(view.render(scan_of(LOSSLESS[name], box=Box(9, 9, 20, 20))), expected)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_the_first_window_follows_the_modality_lut_as_in_pydicom(function):
    window = {"WindowCenter": [40, 900], "WindowWidth": [400, 50], "VOILUTFunction": function}
    content = dicom(DEEP * 8, RescaleSlope=1, RescaleIntercept=-1024, **window)
    dataset = pydicom.dcmread(io.BytesIO(content))
    expected = apply_windowing(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    expected = 255 * (expected - expected.min()) / np.ptp(expected)
    assert np.abs(scan_of(content).display() - expected).max() < 0.6


def test_monochrome1_is_inverted_after_its_window():
    pixels = np.array([[0, 100, 150, 200, 1000]], np.uint16)
    content = dicom(pixels, "MONOCHROME1", WindowCenter=150.5, WindowWidth=101)
    assert scan_of(content).display().tolist() == [[255, 255, 127, 0, 0]]


def test_a_colour_still_is_no_cine_and_ybr_is_converted_once():
    assert np.array_equal(scan_of(dicom(COLOUR, "RGB")).pixels, COLOUR)
    ybr = dicom(convert_color_space(COLOUR, "RGB", "YBR_FULL"), "YBR_FULL")
    assert np.abs(scan_of(ybr).pixels.astype(int) - COLOUR).max() <= 2


def test_palette_colour():
    ramp = (np.arange(256) * 257).astype("<u2")
    tables = {}
    for colour, table in (("Red", ramp), ("Green", ramp[::-1]), ("Blue", 0 * ramp)):
        tables[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tables[f"{colour}PaletteColorLookupTableData"] = table.tobytes()
    shown = scan_of(dicom(GREY, "PALETTE COLOR", **tables)).display()
    assert np.array_equal(shown, np.dstack([GREY, 255 - GREY, 0 * GREY]))


def test_ultrasound_is_cropped_with_mask_and_box_kept_aligned():
    corners = {
        "RegionLocationMinX0": 10,
        "RegionLocationMinY0": 5,
        "RegionLocationMaxX1": 59,
        "RegionLocationMaxY1": 44,
    }
    region = item(
        RegionSpatialFormat=1,
        PhysicalUnitsXDirection=3,
        PhysicalDeltaX=0.01,
        PhysicalDeltaY=0.02,
        **corners,
    )
    content = dicom(GREY, SequenceOfUltrasoundRegions=[region])
    for mask in (MASK, MASK[5:45, 10:60]):
        scan = scan_of(content, masks=[encode(mask)])
        assert np.array_equal(scan.pixels, GREY[5:45, 10:60])
        assert np.array_equal(scan.pixels[scan.mask], GREY[MASK])
    assert scan_of(content, box=Box(20, 15, 8, 8)).box == Box(10, 10, 8, 8)
    assert scan.spacing == pytest.approx((0.2, 0.1))


def test_a_cine_needs_a_frame_or_a_mask_volume():
    frames = np.stack([picture(seed) for seed in range(3)])
    with pytest.raises(DataError, match=r"3 frames.*`frame`.*`mask`"):
        scan_of(dicom(frames), masks=[encode(MASK)])
    with pytest.raises(DataError, match="from 0 to 2"):
        scan_of(dicom(frames), frame=3)
    assert np.array_equal(scan_of(dicom(frames), frame=2).pixels, frames[2])
    masks = np.stack([disc(radius=r) for r in (2, 9, 4)]).astype(np.uint8)
    assert np.array_equal(scan_of(dicom(frames), masks=[dicom(masks)]).pixels, frames[1])


def test_a_series_is_sorted_by_position_and_takes_a_nifti_mask(tmp_path):
    for name, depth in (("a", 4), ("b", 0), ("c", 2)):
        place = {
            "ImagePositionPatient": [0, 0, depth],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        }
        (tmp_path / name).write_bytes(
            dicom(picture(depth), PixelSpacing=[1, 1], InstanceNumber=ord(name), **place)
        )
    assert [
        np.array_equal(scan_of(tmp_path, frame=i).pixels, picture(2 * i)) for i in range(3)
    ] == [True] * 3
    volume = np.dstack([0 * MASK.T, 0 * MASK.T, MASK.T]).astype(np.uint8)
    scan = scan_of(tmp_path, masks=[nifti(volume, np.diag([-1, -1, 2, 1]))])
    assert np.array_equal(scan.pixels, picture(4))
    assert np.array_equal(scan.mask, MASK)


def test_a_series_of_loops_is_refused_rather_than_cut_to_their_first_frames(tmp_path):
    (tmp_path / "loop.dcm").write_bytes(dicom(np.stack([picture(0), picture(1)])))
    with pytest.raises(DataError, match=r"loop\.dcm in the folder has several frames"):
        scan_of(tmp_path)


def test_an_eight_bit_voi_table_may_have_more_than_256_entries():
    pixels = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    table = item()
    table.add_new("LUTDescriptor", "US", [4096, 0, 8])
    table.add_new("LUTData", "US", (np.arange(4096) // 16).tolist())
    assert np.array_equal(scan_of(dicom(pixels, VOILUTSequence=[table])).pixels, pixels // 16)


def test_a_nifti_mask_is_aligned_by_its_affine():
    volume = np.zeros((20, 30, 5), np.int16)
    volume[3:8, 10:14, 3] = 100
    image = nibabel.Nifti1Image(volume, np.diag([0.5, 2, 3, 1]))
    mask = image.slicer[2:, 5:].as_reoriented([[1, -1], [0, 1], [2, -1]])
    scan = scan_of(image.to_bytes(), masks=[mask.to_bytes()])
    assert scan.frame == 3
    assert np.array_equal(scan.mask, scan.pixels == 100)
    assert scan.spacing == (2, 0.5)


BYTE = MASK.astype(np.uint8)
MASKS = {
    "0/1": encode(BYTE),
    "0/255": encode(BYTE * 255),
    "1-bit": encode(MASK),
    "blue": encode(np.dstack([0 * BYTE, 0 * BYTE, BYTE])),
    "opaque rgba": encode(np.dstack([255 * BYTE] * 3 + [255 + 0 * BYTE])),
    "white under clear": encode(np.dstack([255 + 0 * BYTE] * 3 + [255 * BYTE])),
    "black on clear": encode(np.dstack([0 * BYTE] * 3 + [255 * BYTE])),
    "jpeg": encode(BYTE * 255, "JPEG"),
}


@pytest.mark.parametrize("name", MASKS)
def test_mask_encodings(name):
    scan = scan_of(encode(GREY), masks=[MASKS[name]])
    assert np.array_equal(scan.mask, MASK)
    assert scan.box == Box(21, 11, 19, 19)


SQUARE = [[10, 5], [19, 5], [19, 14], [10, 14]]
VIA = {"name": "polygon", "all_points_x": [10, 19, 19, 10], "all_points_y": [5, 5, 14, 14]}
OUTLINES = [
    SQUARE,
    [SQUARE, SQUARE],
    [{"x": x, "y": y} for x, y in SQUARE],
    {
        "a": {"filename": "a.png", "regions": [{"shape_attributes": VIA}]},
        "b": {"filename": "b.png", "regions": []},
    },
    {
        "images": [{"id": 1, "file_name": "b.png"}, {"id": 2, "file_name": "a.png"}],
        "annotations": [
            {"image_id": 2, "segmentation": [np.ravel(SQUARE).tolist()]},
            {"image_id": 1, "bbox": [0, 0, 3, 3]},
        ],
    },
]


@pytest.mark.parametrize("document", OUTLINES)
def test_polygons(document):
    scan = scan_of(encode(GREY), masks=[json.dumps(document).encode()], name="scans/a.png")
    assert scan.box == Box(10, 5, 10, 10)
    assert scan.mask.sum() == 100


def test_regions_that_are_several_empty_or_across_the_border():
    other = disc(centre=(50, 35), radius=4)
    findings = scan_of(encode(GREY), masks=[encode(other), encode(MASK)]).findings
    assert np.array_equal([finding.mask for finding in findings], [MASK, other])
    assert scan_of(encode(GREY), masks=[encode(0 * BYTE)]).region == "none"
    assert scan_of(encode(GREY), box=Box(-5, 40, 20, 20)).box == Box(0, 40, 15, 8)


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ({"masks": [encode(MASK[:24, :32])]}, "32 x 24 and the image's is 64 x 48"),
        ({"masks": [b'{"a": 1}']}, "no outlines"),
        ({"masks": [b"[[1, 2]]"]}, "a dot"),
        ({"box": Box(5, 5, 2, 30)}, "a dot or a line"),
        ({"box": Box(0, 0, 64, 48)}, "the whole frame"),
        ({"box": Box(70, 0, 5, 5)}, "outside the image"),
    ],
)
def test_bad_regions_are_named(region, cause):
    with pytest.raises(DataError, match=cause):
        scan_of(encode(GREY), **region)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9500, 60000])
def test_a_huge_image_is_refused_from_its_header(side):
    content = bytearray(encode(GREY))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    for huge in (bytes(content), dicom(GREY, Rows=side, Columns=side)):
        with pytest.raises(LimitError, match="80,000,000"):
            open_stack(huge)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["16-bit png", "dicom", "rle", "nifti", "bmp"]), st.floats(0, 0.8))
def test_a_truncated_file_is_a_data_error(name, share):
    with pytest.raises(DataError):
        scan_of(LOSSLESS[name][: int(share * len(LOSSLESS[name]))])


def test_padding_is_left_out_of_the_grey_range():
    padded = np.where(disc(radius=22), GREY.astype(np.int16) + 100, -32768).astype(np.int16)
    content = dicom(padded)
    dataset = pydicom.dcmread(io.BytesIO(content))
    for kind, value in (("SS", -32768), ("US", 32768)):
        dataset.add_new("PixelPaddingValue", kind, value)
        dataset.save_as(file := io.BytesIO())
        shown = scan_of(file.getvalue()).display()
        assert len(np.unique(shown)) > 150 and shown[0, 0] == 0


def pane(x, right, delta, bottom=47):
    return item(
        RegionSpatialFormat=1,
        PhysicalUnitsXDirection=3,
        PhysicalDeltaX=delta,
        PhysicalDeltaY=delta,
        RegionLocationMinX0=x,
        RegionLocationMinY0=4,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
    )


def test_each_pane_has_its_spacing_and_one_that_does_not_fit_is_ignored():
    content = dicom(GREY, SequenceOfUltrasoundRegions=[pane(0, 31, 0.01), pane(32, 64, 0.02)])
    boxes = Box(5, 9, 9, 9), Box(40, 9, 9, 9), None
    assert [scan_of(content, box=box).spacing for box in boxes] == [(0.1, 0.1), (0.2, 0.2), None]
    scaled = scan_of(dicom(GREY, SequenceOfUltrasoundRegions=[pane(16, 120, 0.01, 90)]))
    assert np.array_equal(scaled.pixels, GREY) and scaled.spacing is None


@pytest.mark.parametrize(
    ("pixels", "syntax", "options", "error"),
    [
        (DEEP * 16, uid.JPEGExtended12Bit, {"bitspersample": 12, "level": 100}, 3),
        (DEEP * 200, uid.JPEGLosslessSV1, {"bitspersample": 16, "lossless": True}, 0),
        (GREY, uid.JPEGLossless, {"lossless": True, "predictor": 4}, 0),
    ],
)
def test_deep_and_lossless_jpeg(pixels, syntax, options, error):
    content = jpeg_dicom(pixels, syntax, **options)
    assert np.abs(scan_of(content).pixels.astype(int) - pixels).max() <= error


def test_a_decoder_that_crashes_ends_only_its_own_process():
    with pytest.raises(DataError, match="stopped its decoder"):
        isolated(os.abort)
    assert isolated(abs, -2) == 2


@needs_shared
def test_the_damaged_files_that_abort_gdcm_are_named():
    for path in (SHARED / "cases/damaged").iterdir():
        with pytest.raises(DataError, match="export it again"):
            scan_of(path)


@needs_shared
def test_real_files():
    def shown(name):
        return scan_of(SHARED / "data" / "formats" / name, frame=0).display()

    assert np.array_equal(shown("US1_J2KR.dcm"), shown("US1_UNCR.dcm"))
    assert np.array_equal(shown("OBXXXX1A.dcm"), shown("OBXXXX1A_rle_2frame.dcm"))
    assert shown("JPGLosslessP14SV1_1s_1f_8b.dcm").shape == (721, 997)
    assert all(shown(path.name).std() > 10 for path in (SHARED / "data" / "formats").iterdir())

"""The pictures and outlines that people save as masks."""

import base64
import json

import cv2
import numpy as np
import pytest
from builders import SHARED, cases_of, cli, disc, encode, needs_shared, picture, save, write_rows
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco

from lesionboard.data.case import Box, Entry
from lesionboard.data.decode import is_mask, open_stack, read_entry, read_scan
from lesionboard.data.ingest import ingest
from lesionboard.data.scan_cache import ScanCache
from lesionboard.errors import DataError

SHAPE = (160, 200)
GREY = (0.8 * picture(0, SHAPE) + np.random.default_rng(0).integers(0, 50, SHAPE)).astype(np.uint8)
LESION, ORGAN, SECOND = (
    disc(SHAPE, (80, 70), 30),
    disc(SHAPE, (90, 80), 65),
    disc(SHAPE, (175, 135), 12),
)
WHITE = 255 * LESION.astype(np.uint8)
LABELS = ORGAN.astype(np.uint8) + LESION


def scan_of(mask, **options):
    content = json.dumps(mask).encode() if isinstance(mask, dict | list) else mask
    content = content if isinstance(content, bytes) else encode(content)
    return read_scan(open_stack(encode(GREY)), masks=[content], **options)


def assert_is_lesion(scan, error=0.03):
    assert (scan.mask ^ LESION).sum() <= error * LESION.sum() and not scan.others
    assert np.abs(np.subtract(scan.box, (50, 40, 61, 61))).max() <= (2 if error else 0)


def painted(*colours):
    return np.array(colours, np.uint8)[LABELS]


def with_palette(labels):
    image = Image.fromarray(labels)
    image.putpalette([0, 0, 0, 0, 128, 0, 128, 0, 0])
    return encode(image)


def drawn(draw, *arguments):
    return draw(np.zeros(SHAPE, np.uint8), *arguments)


def strays():
    mask = WHITE.copy()
    mask[159, 199] = mask[3:7, 150:154] = mask[140, 10:120] = 255
    return mask


CLEAN = {
    "strays": strays(),
    "a stray of another value": np.where(np.indices(SHAPE).sum(axis=0) == 0, 7, WHITE).astype(
        np.uint8
    ),
    "a border line": cv2.rectangle(WHITE.copy(), (0, 0), (199, 159), 255),
    "smoothed": cv2.GaussianBlur(WHITE, (3, 3), 0),
    "soft": cv2.GaussianBlur(WHITE, (0, 0), 4),
    "soft and red": np.dstack([cv2.GaussianBlur(WHITE, (0, 0), 2), 0 * WHITE, 0 * WHITE]),
    "soft alpha": np.dstack([0 * WHITE] * 3 + [cv2.GaussianBlur(WHITE, (0, 0), 2)]),
    "probabilities": encode(
        0.02 + 0.9 * cv2.GaussianBlur(LESION.astype(np.float32), (0, 0), 2), "TIFF"
    ),
    "poor jpeg": encode(WHITE, "JPEG", quality=15),
    "green jpeg": encode(np.dstack([0 * WHITE, WHITE, 0 * WHITE]), "JPEG"),
    "jpeg saved as png": cv2.imdecode(cv2.imencode(".jpg", WHITE, [1, 40])[1], 0),
    "lossy webp": encode(WHITE, "WEBP", quality=50),
    "black on white": 255 - WHITE,
    "black on white jpeg": encode(255 - WHITE, "JPEG"),
    "1 and 2": LESION.astype(np.uint8) + 1,
    "viridis": np.array([(68, 1, 84), (253, 231, 37)], np.uint8)[LESION.astype(int)],
    "16 bits": WHITE.astype(np.uint16) * 257,
    "only its outline": cv2.morphologyEx(WHITE, cv2.MORPH_GRADIENT, np.ones((3, 3))) & WHITE,
    "cut out, on clear": np.dstack([GREY] * 3 + [WHITE]),
}


@pytest.mark.parametrize("name", CLEAN)
def test_it_gives_the_clean_lesion(name):
    assert_is_lesion(scan_of(CLEAN[name]))


@given(st.integers(8, 45), st.floats(0.5, 2), st.integers(30, 95))
def test_no_blur_or_compression_swells_a_lesion(radius, blur, quality):
    lesion = disc(SHAPE, (83, 71), radius)
    soft = cv2.GaussianBlur(255 * lesion.astype(np.uint8), (0, 0), blur)
    scan = scan_of(encode(soft, "JPEG", quality=quality))
    assert not scan.others and (scan.mask ^ lesion).sum() <= 2 * radius


def outline(mask):
    return cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][
        :, 0
    ].tolist()


def coco_file(segmentation):
    return {
        "images": [{"id": 1, "file_name": "a.png", "height": SHAPE[0], "width": SHAPE[1]}],
        "categories": [{"id": 5, "name": "organ"}, {"id": 7, "name": "tumor"}],
        "annotations": [
            {"image_id": 1, "category_id": number, "segmentation": segmentation(mask)}
            for number, mask in ((5, ORGAN), (7, LESION))
        ],
    }


def compressed_runs(mask):
    runs = coco.encode(np.asfortranarray(mask.astype(np.uint8)))
    return runs | {"counts": runs["counts"].decode()}


def plain_runs(mask):
    changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False, append=True))
    return {"size": SHAPE, "counts": np.diff(changes, prepend=0).tolist()}


def labelme(**lesion):
    return {"shapes": [{"label": "organ", "points": outline(ORGAN)}, {"label": "Tumor", **lesion}]}


def via_region(mask, name):
    x, y = np.transpose(outline(mask)).tolist()
    shape = {"name": "polygon", "all_points_x": x, "all_points_y": y}
    return {"shape_attributes": shape, "region_attributes": {"part": name}}


PATCH = base64.b64encode(encode(LESION[40:101, 50:111])).decode()
SEVERAL = {
    "numbers": (LABELS, ["2", " 2.0 ", "2;9"]),
    "greys": (127 * LABELS, ["254"]),
    "greys in jpeg": (encode(127 * LABELS, "JPEG", quality=90), ["254"]),
    "colours": (
        painted((0, 0, 0), (0, 0, 255), (255, 0, 0)),
        ["red", "#FF0000", "255,0,0", "(255, 0, 0)"],
    ),
    "colours in jpeg": (
        encode(painted((0, 0, 0), (0, 255, 0), (255, 0, 0)), "JPEG", subsampling=0),
        ["red"],
    ),
    "palette": (with_palette(LABELS), ["2", "red", "#800000"]),
    "labelme": (labelme(points=outline(LESION)), ["tumor"]),
    "labelme circle": (labelme(shape_type="circle", points=[[80, 70], [80, 99.6]]), ["TUMOR"]),
    "labelme mask": (
        labelme(shape_type="mask", points=[[50, 40], [110, 100]], mask=PATCH),
        ["tumor"],
    ),
    "coco": (coco_file(lambda mask: [np.ravel(outline(mask)).tolist()]), ["tumor", "7"]),
    "coco runs": (coco_file(plain_runs), ["tumor"]),
    "coco compressed runs": (coco_file(compressed_runs), ["tumor"]),
    "via": (
        {
            "a": {
                "filename": "a.png",
                "regions": [via_region(ORGAN, "organ"), via_region(LESION, "tumor")],
            }
        },
        ["tumor"],
    ),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_one_of_several_labels_is_chosen_or_asked_for(name):
    mask, choices = SEVERAL[name]
    with pytest.raises(DataError, match=r"2 labels \(.+, .+\).*`mask_label`"):
        scan_of(mask)
    for choice in choices:
        assert_is_lesion(scan_of(mask, mask_label=choice), 0.04)


def test_a_label_that_one_mask_lacks_is_no_lesion_and_one_that_all_lack_is_a_mistake(tmp_path):
    image = str(save(tmp_path / "image.png", GREY))
    masks = [
        str(save(tmp_path / f"{n}.png", m)) for n, m in enumerate((LABELS, ORGAN.astype(np.uint8)))
    ]

    def ingested(label):
        return ingest([Entry(image="a", path=image, masks=(m,), mask_label=label) for m in masks])

    assert ([c.region for c in ingested("2").cases], ingested("2").problems) == (
        ["mask", "none"],
        [],
    )
    assert "no label '3', only 1, 2" in ingested("3").problems[0].message
    assert "'tumor', but its labels are 1, 2" in ingested("tumor").problems[0].message


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (encode(LESION.astype(np.uint8), "JPEG", quality=95), "JPEG compression has destroyed"),
        (GREY, "picture or an overlay"),
        (encode(GREY, "JPEG"), "picture or an overlay"),
        (np.dstack([GREY | WHITE, GREY, GREY]), "picture or an overlay"),
        (GREY * LESION, "picture or an overlay"),
        (drawn(cv2.circle, (50, 50), 1, 255, -1), "a dot"),
        (drawn(cv2.line, (10, 10), (90, 60), 255, 1), "a line"),
        (drawn(cv2.line, (10, 10), (150, 90), 255, 4), "a line"),
        (np.full(SHAPE, 255, np.uint8), "the whole frame"),
        (drawn(cv2.rectangle, (2, 2), (197, 157), 1, -1), "the whole frame"),
        (np.random.default_rng(0).random(SHAPE) < 0.02, "noise|a dot|a line"),
        ({"shapes": [{"shape_type": "line", "points": [[5, 5], [60, 40]]}]}, "a line"),
        ([[50, 50], [52, 50], [52, 52]], "a dot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_mask_is_named(mask, cause):
    with pytest.raises(DataError, match=cause):
        scan_of(mask)


def test_separate_lesions_are_findings_that_survive_the_cache_and_a_box_picks_one(tmp_path):
    save(tmp_path / "a.png", GREY)
    save(tmp_path / "mask.png", LESION | SECOND)
    (case,) = cases_of(
        write_rows(tmp_path / "labels.csv", [{"image": "a.png", "label": "a", "mask": "mask.png"}])
    )
    for scan in (read_entry(case)[0], ScanCache(tmp_path / "cache").load(case)):
        assert np.array_equal([finding.mask for finding in scan.findings], [LESION, SECOND])
        assert np.array_equal(scan.others[0].pixels, GREY) and case.findings == 2
    picked = scan_of(LESION | SECOND, box=Box(95, 80, 100, 75))  # it cuts a corner off the other
    assert np.array_equal(picked.mask, SECOND) and not picked.others


@needs_shared
def test_the_reported_cases():
    def found(name, label=None):
        folder = SHARED / "cases/masks"
        return read_scan(open_stack(folder / "image.png"), masks=[folder / name], mask_label=label)

    for name, label in (
        ("organ-1-lesion-2.png", "2"),
        ("organ-and-tumor.json", "tumor"),
        ("stray-pixel.png", None),
        ("lesion.nrrd", None),
    ):
        assert found(name, label).box == (167, 4, 264, 213)
    assert found("soft-edge.png").mask.sum() == pytest.approx(19512, rel=0.03)
    assert [finding.mask.sum() for finding in found("two-lesions.png").findings] == [19512, 3000]
    with pytest.raises(DataError, match="JPEG compression"):
        found("zero-one.jpg")


def test_run_lengths_that_do_not_fit_are_refused_before_anything_is_drawn():
    with pytest.raises(DataError, match="run lengths do not fill"):
        scan_of(coco_file(lambda _: {"size": SHAPE, "counts": [5, 10**12]}), mask_label="tumor")


def test_a_plain_white_mask_needs_no_label_of_its_own():
    for mask in (LESION, WHITE):
        assert_is_lesion(scan_of(mask, mask_label="2"), 0)
        assert scan_of(mask, mask_label="128").mask is None


def test_preview_draws_what_will_be_used(tmp_path):
    image, mask = (
        save(tmp_path / "a.png", GREY),
        save(tmp_path / "b.png", LABELS + 2 * SECOND.astype(np.uint8)),
    )
    printed = cli(
        "preview", image, "--mask", mask, "--mask-label", "2", "--out", tmp_path / "c.png"
    )
    assert "Finding 1: the box 50, 40, 61, 61" in printed.stderr and "Finding 2" in printed.stderr
    drawn = np.ptp(np.asarray(Image.open(tmp_path / "c.png")), axis=2) > 0
    assert drawn[LESION].any() and drawn[SECOND].any() and not drawn[~(LESION | SECOND)].any()


def test_yolo_and_coco_sets_give_each_annotation_its_own_lesion(tmp_path):
    lines = [
        f"{n} " + " ".join(map(str, (np.array(outline(m)) / SHAPE[::-1]).ravel()))
        for n, m in enumerate((LESION, SECOND))
    ]
    save(tmp_path / "yolo/images/train/a.png", GREY)
    (tmp_path / "yolo/labels/train").mkdir(parents=True)
    (tmp_path / "yolo/labels/train/a.txt").write_text("\n".join(lines))
    (tmp_path / "yolo/data.yaml").write_text("names: [benign, malignant]")
    save(tmp_path / "coco/train/a.png", GREY)
    document = coco_file(compressed_runs)
    document["annotations"][0]["segmentation"] = compressed_runs(SECOND)
    for annotation in document["annotations"]:
        annotation["bbox"] = coco.toBbox(annotation["segmentation"]).tolist()
    (tmp_path / "coco/train/_annotations.coco.json").write_text(json.dumps(document))
    for name, expected in (("yolo", (LESION, SECOND)), ("coco", (SECOND, LESION))):
        for case, mask in zip(cases_of(tmp_path / name), expected, strict=True):
            assert (read_entry(case)[0].mask ^ mask).sum() <= 3


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("radius", [4, 12, 28])
def test_a_mask_is_told_from_an_image(kind, radius):
    sharp = 255 * disc((64, 64), (32, 32), radius).astype(np.uint8)
    assert all(is_mask(encode(mask, kind)) for mask in (sharp, 255 - sharp))
    tissue = picture(radius, (64, 64))
    assert not any(is_mask(encode(image, kind)) for image in (tissue, tissue * (sharp > 0)))
    assert not is_mask(encode(np.dstack([tissue, sharp])))  # a scan with a transparent surround

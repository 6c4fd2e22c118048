"""YOLO and COCO folders."""

import json
import shutil

import pytest
from builders import picture, save

from lesionboard.data.case import Box
from lesionboard.data.listing import raise_fatal
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.errors import DataError
from lesionboard.study.sync import copy_of

BOX = Box(16, 12, 32, 24)
LINES = "0 0.5 0.5 0.5 0.5\n1 0.25 0.25 0.75 0.25 0.75 0.75\n"
EXPECTED = [("benign", BOX, None), ("malignant", BOX, "1")]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read(path, **reading):
    listing = read_data(path, Reading(**reading))
    raise_fatal(listing.problems)
    return listing


def summary(listing):
    return [(entry.label, entry.box, entry.mask_label) for entry in listing.entries]


def read_copy(source, study):
    for place, path in read(source).files.items():
        shutil.copy(path, write(study / "data/set" / place, ""))
    return read(copy_of(study, "set", str(source)))


@pytest.mark.parametrize(
    ("images", "labels", "names", "text"),
    [
        ("images/train", "labels/train", "data.yaml", "names:\n  0: benign\n  1: malignant"),
        ("valid/images", "valid/labels", "data.yaml", "val: ../valid/images\nnames: [benign, malignant]"),
        ("images", "labels", "classes.txt", "benign\r\nmalignant\r\n"),
        ("obj_train_data", "obj_train_data", "obj.names", "benign\nmalignant"),
    ],
)  # fmt: skip
def test_yolo_gives_a_row_for_each_annotation(tmp_path, images, labels, names, text):
    root = tmp_path / "set"
    for name in ("a.b", "empty"):
        save(root / images / f"{name}.png", picture())
    outlines = write(root / labels / "a.b.txt", LINES)
    write(root / names, text)
    listing = read(root)
    assert summary(listing) == summary(read_copy(root, tmp_path / "study")) == EXPECTED
    assert [entry.masks for entry in listing.entries] == [(), (str(outlines),)]
    assert {entry.split for entry in listing.entries} == {None}  # so that a test set is drawn
    assert listing.left_out == {"no annotation": 1}
    assert read(root, labels={"unannotated": "normal"}).entries[-1].label == "normal"
    assert len(read_data(root, Reading(), labelled=False).entries) == 3


def test_yolo_keeps_its_test_set_and_ties_augmented_copies(tmp_path):
    for folder, name in (("train", "a_png.rf.1f"), ("train", "a_png.rf.2e"), ("held", "b")):
        save(tmp_path / folder / f"images/{name}.png", picture())
        write(tmp_path / folder / f"labels/{name}.txt", "0 .5 .5 .5 .5")
    sheet = write(tmp_path / "set.yml", "names: [benign]\ntrain: train/images\ntest: held/images")
    held, first, second = read(sheet).entries
    assert (held.split, first.split) == ("test", "train")
    assert first.same_person_as == second.same_person_as != held.same_person_as


@pytest.mark.parametrize(
    ("line", "cause"),
    [("2 .5 .5 .5 .5", "class 2"), ("0 30 20 9 9", "fractions"), ("0 .5 .5", "a.txt line 1")],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, cause):
    save(tmp_path / "images/a.png", picture())
    write(tmp_path / "labels/a.txt", line)
    write(tmp_path / "classes.txt", "benign\nmalignant")
    with pytest.raises(DataError, match=cause):
        read(tmp_path)


def coco(name="a.png", width=64):
    outline = [[16, 12, 48, 12, 48, 36]]
    return json.dumps(
        {
            "categories": [{"id": 4, "name": "benign"}, {"id": 9, "name": "malignant"}],
            "images": [{"id": 1, "file_name": name, "width": width, "height": 48}],
            "annotations": [
                {"image_id": 1, "category_id": 4, "bbox": list(BOX), "segmentation": []},
                {"image_id": 1, "category_id": 9, "segmentation": outline},
            ],
        }
    )


@pytest.mark.parametrize(
    ("images", "annotations"),
    [
        ("{}", "{}/_annotations.coco.json"),
        ("{}2017", "annotations/instances_{}2017.json"),
        ("images/{}", "annotations/instances_{}.json"),
    ],
)
def test_coco_gives_a_row_for_each_annotation(tmp_path, images, annotations):
    root, rows = tmp_path / "set", [("benign", BOX, None), ("malignant", BOX, "malignant")]
    for part in ("train", "test"):
        image = save(root / images.format(part) / "a.png", picture())
        file = write(root / annotations.format(part), coco())
    listing = read(root)
    assert summary(listing) == summary(read_copy(root, tmp_path / "study")) == rows * 2
    assert [entry.split for entry in listing.entries] == ["test"] * 2 + ["train"] * 2
    assert (listing.entries[1].path, listing.entries[1].masks) == (str(image), (str(file),))
    assert summary(read_copy(file, tmp_path / "other")) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [(coco("b.png"), "does not exist"), (coco(width=99), "99 x 48"), (coco()[:90], "not COCO")],
)
def test_bad_coco_is_named(tmp_path, text, cause):
    save(tmp_path / "a.png", picture())
    write(tmp_path / "_annotations.coco.json", text)
    with pytest.raises(DataError, match=cause):
        read(tmp_path)


def test_class_folders_with_outlines_of_one_class_stay_class_folders(tmp_path):
    for label in ("benign", "malignant"):
        save(tmp_path / label / "a.png", picture())
        write(tmp_path / label / "a.txt", "0 .5 .5 .5 .5")
    write(tmp_path / "classes.txt", "mass")
    assert [entry.label for entry in read(tmp_path).entries] == ["benign", "malignant"]

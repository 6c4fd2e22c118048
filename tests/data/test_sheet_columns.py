"""Boxes, masks and labels in the forms that people write them."""

import pytest
from builders import cases_of, disc, encode, picture, save
from PIL import Image

from lesionboard.data.case import Box
from lesionboard.data.listing import raise_fatal
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.errors import DataError


@pytest.fixture
def read(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / f"images/{name}.png", picture(seed))
        save(tmp_path / f"masks/{name}.png", disc())

    def read(text, **reading):
        (tmp_path / "labels.csv").write_text(text)
        listing = read_data(tmp_path, Reading(**reading))
        raise_fatal(listing.problems)
        return listing

    return read


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("x,y,w,h", "30,10,20,14"),
        ("width,height,xmin,ymin,xmax,ymax", "64,48,30,10,50,24"),
        ("X1,Y1,X2,Y2", "50,24,30,10"),
        ("x0,y0,x1,y1", "30,10,50,24"),
        ("left,top,right,bottom", "30.2,10,50.1,24"),
        ("bbox_x,bbox_y,bbox_width,bbox_height", "30,10,20,14"),
        ("x_min,y_min,width,height", "30,10,20,14"),
        ("x_center,y_center,w,h", "40,17,20,14"),
        ("bbox", '"[30, 10, 20, 14]"'),
        ("bbox", "30 10 50 24"),  # as a size, it would leave the image
        ("bbox_xyxy", '"(30,10,50,24)"'),
    ],
)
def test_a_box_in_each_layout(read, header, cells):
    (entry,) = read(f"image,label,{header}\nimages/a.png,benign,{cells}").entries
    assert entry.box == Box(30, 10, 20, 14)


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("bbox", "5 5 20 20", "xywh=bbox.*xyxy=bbox"),
        ("xmin,ymin,xmax", "1,2,30", "part of a box.*ymax"),
        ("x,y,w,h,width,height", "1,2,9,9,64,48", "could each be `width`"),
        ("x1,y1,x2,y2", "0.1,0.1,0.5,0.5", "in pixels"),
        ("segmentation", '"[[1, 2, 9, 2, 9, 9]]"', "not the name of a file"),
    ],
)
def test_an_unclear_region_is_named(read, header, cells, cause):
    with pytest.raises(DataError, match=cause):
        read(f"image,label,{header}\nimages/a.png,benign,{cells}")


def test_an_unclear_box_can_be_settled_or_set_aside(read):
    text = "image,label,bbox\nimages/a.png,benign,5 5 20 20"
    assert read(text, columns={"xyxy": "bbox"}).entries[0].box == Box(5, 5, 15, 15)
    assert read(text, columns={"box": "none"}).entries[0].box is None


def test_loose_names_yield_to_the_usual_ones(read):
    (entry,) = read("image_id,label,segmentation\na,benign,a.png").entries
    assert entry.path.endswith("images/a.png") and entry.masks[0].endswith("masks/a.png")
    (entry,) = read("image_id,filename,label,segmentation\n7,images/a.png,benign,manual").entries
    assert (entry.image, entry.masks) == ("images/a.png", ())


@pytest.mark.parametrize("blank", ["n/a", "NA", "#N/A", "nan", "-", "None", "NULL"])
def test_a_missing_value_is_an_empty_cell(read, blank):
    header = "image,label,mask,x,y,width,height,frame,spacing,split,lesion,phase,mask_label"
    (entry,) = read(f"{header}\nimages/a.png,benign{f',{blank}' * 11}").entries
    assert not any(
        [entry.masks, entry.box, entry.spacing, entry.lesion, entry.phase, entry.mask_label]
    )


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["1", "1.0", "1.0"], ["1"] * 3),
        (["benign.", "benign\0", "Benign"], ["Benign"] * 3),
        (["1.0", "0.0", "benign."], ["1.0", "0.0", "benign."]),
        (["HER2+", "HER2-", "her2"], ["HER2+", "HER2-", "her2"]),
        (["1", "-1", "10"], ["1", "-1", "10"]),
    ],
)
def test_spellings_of_a_class_merge_and_a_lone_one_stands(read, written, classes):
    rows = "".join(f"\n{name},{label}" for name, label in zip("abc", written, strict=True))
    assert [entry.label for entry in read(f"image,label{rows}").entries] == classes


def test_classes_are_merged_renamed_and_left_out(read):
    listing = read(
        "image,label\na,BENIGN_WITHOUT_CALLBACK\nb,1.0\nc,normal\ngone,Normal",
        labels={"benign_without_callback": "benign", 1: "malignant", "normal": None},
    )
    assert [entry.label for entry in listing.entries] == ["benign", "malignant"]
    assert list(listing.left_out.values()) == [2]
    assert "images/c.png" in listing.files


def test_bare_names_are_paired_with_their_masks(read, tmp_path):
    listing = read("Image;Resolution;Label\na.png;64x48;Benign\nb.png;64x48;Malignant")
    assert [case.region for case in cases_of(tmp_path)] == ["mask", "mask"]
    assert "masks/a.png" in listing.files
    assert not read("image,label\nimages/a.png,benign").entries[0].masks
    (tmp_path / "images/a.png").unlink()
    (tmp_path / "masks/b.png").unlink()
    for text in ("image,label\na.png,benign", "image,label,mask\nb.png,benign,b.png"):
        with pytest.raises(DataError, match="does not exist"):
            read(text)


def test_mask_label_and_phase(read):
    text = "image,label,mask_label,phase\na,benign,tumor,arterial\nb,benign,,2.0"
    entries = read(text, mask_label=2).entries
    assert [(e.mask_label, e.phase) for e in entries] == [("tumor", "arterial"), ("2", "2")]
    assert entries[0].columns == {"phase": "arterial"}


def test_unused_masks_are_not_read_unless_they_pick_the_frame(read, tmp_path):
    text = "image,label,mask,x,y,w,h\na,benign,gone.png,1,1,9,9\nb,benign,masks/b.png,,,,"
    assert [len(e.masks) for e in read(text, regions="box").entries] == [0, 1]
    listing = read(text, regions="none")
    assert [len(e.masks) for e in listing.entries] == [0, 0] and "masks/b.png" in listing.files
    for name, planes in (("loop", [picture(0), picture(1)]), ("marks", [disc(), disc()])):
        more = {"save_all": True, "append_images": [Image.fromarray(planes[1])]}
        (tmp_path / f"{name}.tif").write_bytes(encode(planes[0], "TIFF", **more))
    assert read("image,label,mask\nloop.tif,benign,marks.tif", regions="none").entries[0].masks


def test_a_header_brings_its_data_file(tmp_path):
    (tmp_path / "benign").mkdir()
    files = {
        "a.mhd": "NDims = 3\nElementDataFile = a data.zraw\n",
        "b.nhdr": "NRRD0004\ndata file: ./b%02d.raw 1 2 1\n",
    } | dict.fromkeys(["a data.zraw", "a.seg.nrrd", "b01.raw", "b02.raw", "b_mask.mha"], "")
    for name, text in files.items():
        (tmp_path / "benign" / name).write_text(text)
    listing = read_data(tmp_path, Reading())
    assert [len(entry.masks) for entry in listing.entries] == [1, 1] and not listing.problems
    assert set(listing.files) == {f"benign/{name}" for name in files}
    (tmp_path / "labels.csv").write_text("image,label\na,benign")
    assert "benign/a data.zraw" in read_data(tmp_path, Reading()).files
    (tmp_path / "benign/a data.zraw").unlink()
    assert "a data.zraw" in read_data(tmp_path, Reading()).problems[0].message

import hashlib
import io
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import openpyxl
import pytest
from builders import SHARED, cases_of, dicom, disc, needs_shared, picture, save

from lesionboard.data.ingest import ingest
from lesionboard.data.listing import raise_fatal
from lesionboard.data.readers import public
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.scan_cache import ScanCache
from lesionboard.data.table import read_table, write_table
from lesionboard.errors import DataError

CLEAN = """image,label,patient,spacing
scans/a.png,benign,007,0.5
scans/b.png,malignant,NA,0.5
scans/c.png,benign,7,0.5
"""
EXPECTED = [("a.png", "benign", "007"), ("b.png", "malignant", "NA"), ("c.png", "benign", "7")]


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / "scans" / f"{name}.png", picture(seed))
    return tmp_path


def read(folder, text, **reading):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    listing = read_data(folder, Reading(**reading))
    raise_fatal(listing.problems)
    return listing.entries


def summary(entries):
    return [(entry.path[-5:], entry.label, entry.patient) for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.5", "0,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Study of 2026,,\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("image,label,patient", " Image ,LABEL,Patient ID").replace(
            "benign,7", " Benign ,7"
        ),
        CLEAN.replace("scans/", "scans\\"),
        CLEAN.replace("scans/", "C:\\Users\\x\\scans\\").replace(".png", ".PNG"),
        CLEAN.replace("scans/", "").replace(".png", ""),
    ],
)
def test_sheets_as_people_save_them(folder, text):
    entries = read(folder, text)
    assert summary(entries) == EXPECTED
    assert {entry.spacing for entry in entries} == {(0.5, 0.5)}


def test_a_workbook_with_mapped_columns_and_ids_as_they_are_shown(folder):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("cases")
    for row in [
        ["Title"],
        ["Scan", "Finding", "Who"],
        ["a.png", "benign", 7],
        ["b.png", "malignant", "NA"],
        ["c.png", "benign", 7.0],
    ]:
        sheet.append(row)
    sheet["C3"].number_format = "000"
    book.save(folder / "book.xlsx")
    assert (
        summary(cases_of(folder, columns={"image": "scan", "label": "Finding", "patient": "Who"}))
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("label", "result"), "no `label` column.*--column"),
        (CLEAN.replace("spacing", "Label"), "could each be `label`"),
        (CLEAN.replace("0.5", "0,5"), "row 2 has more cells"),
        (CLEAN.replace(",NA,", ",,"), "row 3.*`patient` is empty"),
        (CLEAN.replace("spacing", "x"), "part of a box"),
        ("image,label,x,y,width,height\na.png,benign,1.200,5,9,9", "thousands or decimals"),
        (CLEAN.replace("spacing", "split"), "train, validation or test"),
        (CLEAN.replace("scans/", "masks/"), "(?s)3 cases.*masks/a.png.*masks/c.png does not exist"),
        (CLEAN.replace("benign", "bénin").encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_missing_is_named(folder, text, cause):
    with pytest.raises(DataError, match=cause):
        read(folder, text)


def test_class_folders_never_take_a_mask_for_an_image(tmp_path):
    save(tmp_path / "train/benign/p1 (1).png", picture(0))
    save(tmp_path / "train/benign/p1 (1)_mask.png", disc())
    save(tmp_path / "train/benign/p1 (1)_mask_1.png", disc(centre=(50, 30)))
    save(tmp_path / "train/benign/orphan_mask.png", disc())
    (tmp_path / "test/Benign").mkdir(parents=True)
    (tmp_path / "test/Benign/p2").write_bytes(dicom(picture(1), PatientID="from header"))
    (tmp_path / "train/notes.txt").write_text("stray")
    (tmp_path / "budget.csv").write_text("cost\n3\n")
    cases = cases_of(tmp_path)
    assert [(c.label, c.split, len(c.masks), c.patient) for c in cases] == [
        ("benign", "test", 0, "from header"),
        ("benign", "train", 2, None),
    ]
    strays = read_data(tmp_path, Reading()).problems[0]
    assert strays.images == ["budget.csv", "train/benign/orphan_mask.png", "train/notes.txt"]
    assert [case.patient for case in cases_of(tmp_path, patient_pattern=r"^p(\d+)")] == ["2", "1"]


def test_a_public_set_is_downloaded_checked_and_keeps_its_split(tmp_path, monkeypatch):
    file = io.BytesIO()
    parts = ("train", "val", "test")
    images = {f"{part}_images": picture(seed, (28, 28))[None] for seed, part in enumerate(parts)}
    np.savez(file, **images, **{f"{part}_labels": [[int(part == "test")]] for part in parts})
    (tmp_path / "breastmnist.npz").write_bytes(file.getvalue())
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as local:
        threading.Thread(target=local.serve_forever, daemon=True).start()
        monkeypatch.setenv("LESIONBOARD_DATA_MIRROR", f"http://127.0.0.1:{local.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        with pytest.raises(DataError, match="checksum"):
            public.resolve_data("BreastMNIST")
        known = public.PUBLIC_SETS["breastmnist"][0], hashlib.md5(file.getvalue()).hexdigest()
        monkeypatch.setitem(public.PUBLIC_SETS, "breastmnist", known)
        cases = cases_of(public.resolve_data("BreastMNIST"))
        local.shutdown()
    assert [(c.label, c.split) for c in cases] == [("malignant", "train")] * 2 + [
        ("normal or benign", "test")
    ]


def test_only_new_files_are_decoded_and_the_cache_refills(folder):
    cache, entries = ScanCache(folder / ".cache"), read(folder, CLEAN)
    assert [ingest(part, cache).decoded for part in (entries[:2], entries, entries)] == [2, 1, 0]
    save(folder / "scans/a.png", picture(9))
    found = ingest(entries, cache)
    assert found.decoded == 1
    (cache.folder / found.cases[0].key).unlink()
    (cache.folder / found.cases[1].key).write_text("cut short")
    assert np.array_equal(cache.load(found.cases[1]).pixels, picture(1))
    assert np.array_equal(cache.load(found.cases[0]).pixels, picture(9))


def test_written_text_is_never_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", ["a", "b", "c"], [["=1+1", -0.5, "-1"]])
    assert list(read_table(tmp_path / "out.csv", bool, "").rows) == [(2, ["'=1+1", "-0.5", "-1"])]


@needs_shared
def test_the_publishers_workbook_works_unchanged():
    entries = read_data(next((SHARED / "data/us-breast-lesions").glob("*.xlsx")), Reading()).entries
    assert len({entry.patient for entry in entries}) == 256
    assert [entry.label for entry in entries if not entry.masks] == ["normal"] * 4

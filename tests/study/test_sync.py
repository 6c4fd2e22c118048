"""A study's copy of its data follows the source, and is never the worse for it."""

import shutil

import pytest
from builders import files_of, lesion_set, picture, read_rows, save, write_rows

from lesionboard.errors import DataError
from lesionboard.study.params import Data
from lesionboard.study.sync import sync


class Synced:
    def __init__(self, root, source):
        self.study, self.source = root / "study", root / "source"
        self.copy, self.data = self.study / "data/own", Data(train={"own": str(source)})
        self()

    def __call__(self, **options):
        return " ".join(sync(self.study, self.data, **options))

    def refuses(self, cause):
        before = files_of(self.study)
        with pytest.raises(DataError, match=cause):
            self()
        assert files_of(self.study) == before

    @property
    def in_step(self):
        return files_of(self.copy) == files_of(self.source)


@pytest.fixture
def sheet(tmp_path):
    return Synced(tmp_path, lesion_set(tmp_path / "source", 20, views=1))


@pytest.fixture
def folders(tmp_path):
    for number in range(20):
        label = "malignant" if number % 2 else "benign"
        save(tmp_path / f"source/{label}/{number}.png", picture(number))
        save(tmp_path / f"source/{label}/{number}_mask.png", picture(number) // 200 * 255)
    return Synced(tmp_path, tmp_path / "source")


def relabel(folders):
    for name in ("0.png", "0_mask.png"):
        (folders.source / "benign" / name).rename(folders.source / "malignant" / name)


@pytest.mark.parametrize("pattern", ["benign/*", "*/*_mask.png"])
@pytest.mark.parametrize("cloned", [False, True])
def test_half_copied_folders_need_confirmation(folders, pattern, cloned):
    if cloned:
        shutil.rmtree(folders.study / ".cache")
    for path in list(folders.source.glob(pattern)):
        path.unlink()
    folders.refuses("0 of its 20 cases.*--accept-removals")
    assert "20 file(s) removed" in folders(accept_removals=True)
    assert folders.in_step


def test_a_sheet_may_lose_a_row_but_not_half(sheet):
    labels = sheet.source / "labels.csv"
    write_rows(labels, read_rows(labels)[:-1])
    assert "2 file(s) removed" in sheet()
    write_rows(labels, read_rows(labels)[:9])
    sheet.refuses("10 of its 19 cases")


def test_a_renamed_class_loses_no_case(folders):
    (folders.source / "benign").rename(folders.source / "harmless")
    folders()
    assert folders.in_step


def test_files_that_the_sheet_still_names_are_kept(sheet):
    before = files_of(sheet.copy)
    shutil.rmtree(sheet.source / "images")
    assert "the source lacks" in sheet()
    assert files_of(sheet.copy) == before


@pytest.mark.parametrize("name", ["images/P003-0.png", "masks/P003-0.png", "labels.csv"])
def test_a_file_that_is_cut_short_replaces_nothing(sheet, name):
    (sheet.source / name).write_bytes((sheet.source / name).read_bytes()[:-8])
    sheet.refuses(f"{name} is cut short")


@pytest.mark.parametrize("name", ["images/P003-0.png", "masks/P003-0.png"])
def test_a_file_that_no_longer_decodes_replaces_nothing(sheet, name):
    save(sheet.source / "images/P001-0.png", picture(1, (64, 64)))
    (sheet.source / name).write_bytes(bytes(1000))
    sheet.refuses("P003-0.png")


def test_an_empty_mount_point_is_a_source_out_of_reach(folders):
    before = files_of(folders.copy)
    shutil.rmtree(folders.source)
    folders.source.mkdir()
    assert "the study's copy is used" in folders()
    assert files_of(folders.copy) == before


def test_a_clone_follows_deletions_and_new_labels(folders):
    shutil.rmtree(folders.study / ".cache")
    relabel(folders)
    (folders.source / "benign/2.png").unlink()
    (folders.source / "benign/2_mask.png").unlink()
    folders()
    assert folders.in_step
    assert folders() == ""


def test_an_older_checkout_stands_and_is_reported(folders, tmp_path):
    older = shutil.copytree(folders.copy, tmp_path / "older")
    relabel(folders)
    folders()
    shutil.rmtree(folders.copy)
    shutil.copytree(older, folders.copy)
    for _ in range(2):
        assert "4 file(s) differ from the source" in folders()
        assert files_of(folders.copy) == files_of(older)
    save(folders.source / "benign/new.png", picture(99))
    folders()
    assert folders.in_step  # so the relabelled image is in one class only


def test_an_edit_to_the_copy_stands_and_a_lost_file_returns(sheet):
    rows = read_rows(sheet.copy / "labels.csv")[1:]
    write_rows(sheet.copy / "labels.csv", rows)
    (sheet.copy / "images/P003-0.png").unlink()
    said = sheet()
    assert "1 file(s) added" in said and "1 file(s) differ from the source" in said
    assert read_rows(sheet.copy / "labels.csv") == rows
    shutil.rmtree(sheet.copy)
    sheet()
    assert sheet.in_step

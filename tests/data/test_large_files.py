"""Many rows that name one large file cost one read, and one copy in the cache."""

import cv2
import numpy as np
import pytest
from builders import dicom, picture, save, write_rows
from hypothesis import given
from hypothesis import strategies as st
from volumes import nifti

from lesionboard.data import decode
from lesionboard.data.case import Box, Scan
from lesionboard.data.ingest import ingest
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.reduction import reduced
from lesionboard.data.scan_cache import ScanCache
from lesionboard.data.views import View

FRAMES = 40
LARGE = (800, 700)


def entries(folder, rows):
    sheet = write_rows(folder / "labels.csv", [row | {"label": "a"} for row in rows])
    return read_data(sheet, Reading()).entries


@pytest.fixture
def interleaved(tmp_path):
    """Every frame of two volumes, in turn and backwards, each volume with a mask."""
    mask = np.zeros((FRAMES, 24, 24), np.uint8)
    for seed, name in enumerate("ab"):
        voxels = np.random.default_rng(seed).integers(200, size=mask.shape, dtype=np.uint8)
        mask[:, 8 - 4 * seed : 20, 6:18] = 1
        (tmp_path / f"{name}.nii").write_bytes(nifti(voxels))
        (tmp_path / f"{name}-mask.nii").write_bytes(nifti(mask))
    rows = [
        {"image": f"{name}.nii", "mask": f"{name}-mask.nii", "frame": frame}
        for frame in reversed(range(FRAMES))
        for name in "ab"
    ]
    return entries(tmp_path, rows)


def test_a_volume_and_its_mask_are_read_once_for_all_their_rows(interleaved, monkeypatch):
    apart = [ingest([entry]).cases[0].key for entry in interleaved]
    calls = []
    for name in ("open_file", "read_masks"):
        real = getattr(decode, name)
        monkeypatch.setattr(decode, name, lambda *a, real=real: calls.append(real) or real(*a))
    assert [case.key for case in ingest(interleaved).cases] == apart
    assert len(set(apart)) == 2 * FRAMES and len(calls) == 4


def test_the_last_file_never_answers_for_another(interleaved):
    last = decode.LastFile()
    for entry in [*interleaved[:4], interleaved[3], *interleaved[1:6:2]]:
        kept, fresh = (decode.read_entry(entry, each)[0] for each in (last, None))
        assert np.array_equal(kept.pixels, fresh.pixels) and np.array_equal(kept.mask, fresh.mask)


@pytest.fixture
def boxes(tmp_path):
    save(tmp_path / "film.png", picture(0, LARGE))
    rows = [{"image": "film.png", "x": x, "y": 9, "width": 50, "height": 60} for x in range(10)]
    cache = ScanCache(tmp_path / ".cache")
    return cache, ingest(entries(tmp_path, rows), cache).cases


def test_the_cache_holds_a_large_picture_once(boxes):
    cache, cases = boxes
    assert sum(f.stat().st_size for f in cache.folder.rglob("*")) < 1.2 * np.prod(LARGE)
    for x, case in enumerate(cases):
        scan = cache.load(case)
        assert scan.box.x == x and np.array_equal(scan.pixels, picture(0, LARGE))


@pytest.mark.parametrize("harm", ["deleted", "cut short", "changed"])
def test_each_harmed_file_of_the_cache_is_made_again(boxes, harm):
    cache, cases = boxes
    files = [f for f in cache.folder.rglob("*") if f.is_file() and f.suffix != ".json"]
    for file in (max(files, key=lambda f: f.stat().st_size), *files[:3]):
        content = file.read_bytes()
        file.unlink()
        if harm != "deleted":
            file.write_bytes(content[:-9] + b"\xff" * 9 * (harm == "changed"))
        assert all(np.array_equal(cache.load(case).pixels, picture(0, LARGE)) for case in cases)
        assert file.read_bytes() == content


@pytest.fixture(scope="module")
def film():
    pixels = cv2.resize(picture(1).astype(np.uint16) * 16, (2503, 3001))
    pixels[:, 1500:] = 0
    mask = np.zeros(pixels.shape, np.uint8)
    cv2.ellipse(mask, (800, 1400), (600, 450), 30, 0, 360, 1, -1)
    return Scan(pixels, mask > 0, Box(*cv2.boundingRect(mask)))


@pytest.mark.parametrize("options", [{"kind": "whole", "remove_labels": "auto"}, {"margin": 2}])
def test_reducing_first_gives_nearly_the_same_view(film, options):
    exact, quick = (View(size=160, reduce_first=first, **options) for first in (False, True))
    assert 0 < np.abs(exact.render(film) - quick.render(film).astype(int)).mean() < 2
    assert (exact.outlines(film, "mask") != quick.outlines(film, "mask")).mean() < 0.005


@given(st.integers(2, 9), st.integers(0, 40), st.integers(0, 30), st.integers(1, 9))
def test_no_lesion_vanishes_in_a_reduced_scan(factor, x, y, side):
    mask, box = np.zeros((31, 41), bool), Box(x, y, side, side).clip((31, 41))
    mask[box.slices] = True
    small = reduced(Scan(picture(0, mask.shape), mask, box), factor)
    assert small.box.clip(small.pixels.shape) == small.box
    assert small.mask[small.box.slices].sum() == small.mask.sum() > 0


def test_a_mammogram_is_cached_compressed_and_mended(film, tmp_path):
    (tmp_path / "film.dcm").write_bytes(dicom(film.pixels))
    cache = ScanCache(tmp_path / ".cache")
    (case,) = ingest(entries(tmp_path, [{"image": "film.dcm"}]), cache).cases
    largest = max(cache.folder.iterdir(), key=lambda file: file.stat().st_size)
    content = largest.read_bytes()
    assert len(content) < film.pixels.nbytes / 2
    for harmed in (content, content[:-99], b"", content[:4] + b"\xff" * 9 + content[13:]):
        largest.write_bytes(harmed)
        assert np.array_equal(cache.load(case).pixels, film.pixels)

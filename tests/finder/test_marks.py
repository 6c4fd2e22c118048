"""Outlines, their scores, and what a plan makes of the regions, against cases worked out by hand."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from builders import cases_of, disc, lesion_set
from hypothesis import given
from hypothesis import strategies as st

from lesionboard.data.case import Box, Scan
from lesionboard.data.readers.boxes import parse_click
from lesionboard.data.regions.marks import Mark, box_of, filled, longest_mm, outline_of
from lesionboard.data.views import View
from lesionboard.errors import DataError, ParamsError
from lesionboard.evaluation.finding import dice, finder_scores, match_marks
from lesionboard.inference.finder import Finder, _traced, box_cells, with_normal_class
from lesionboard.inference.sources.base import Inputs
from lesionboard.learners.networks import finder_head
from lesionboard.planning.regions import Regions, regions_for_finder


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return cases_of(lesion_set(tmp_path_factory.mktemp("one"), 1))[0]


def square(x, y, side):
    return [(x, y), (x + side - 1, y), (x + side - 1, y + side - 1), (x, y + side - 1)]


@given(st.integers(8, 40), st.integers(45, 55), st.integers(45, 55))
def test_an_outline_fills_back_to_its_mask(radius, x, y):
    mask = disc((100, 100), (x, y), radius)
    assert dice(filled([outline_of(mask)], mask.shape), mask) > 0.95


def test_size_follows_each_axis_spacing():
    scan = Scan(np.zeros((64, 64)), box=Box(0, 0, 31, 21), spacing=(2, 1))
    outline = [(0, 0), (30, 0), (30, 20), (0, 20)]
    assert longest_mm(scan, outline) == 50 + 1.5  # 30 by 40 mm between centres, and one pixel
    assert longest_mm(scan, None) == 42
    assert longest_mm(replace(scan, spacing=None), outline) is None


def test_a_box_covers_cells_by_area():
    assert box_cells([0.25, 0, 0.5, 0.5], 2).tolist() == [[0.5, 0.5], [0, 0]]


@pytest.mark.parametrize("text", ["12,30", " (12, 30) ", "[12.4, 30.9]", "12 30"])
def test_a_click_is_read_as_typed(text):
    assert parse_click(text) == (12, 30)


@pytest.mark.parametrize("text", ["12", "12,30,4", "-1,5", "x,y", "12,5;30,5"])
def test_a_bad_click_is_named(text):
    with pytest.raises(DataError, match="`click`"):
        parse_click(text)


def test_the_finders_doubt_becomes_the_normal_class():
    assert with_normal_class(np.array([0.25, 0.75]), 1, 3, 0.8) == pytest.approx([0.2, 0.2, 0.6])
    own = with_normal_class(np.array([0.1, 0.6, 0.3]), 1, 3, 0.8)
    assert own == pytest.approx([0.15, 0.4, 0.45])


def test_misses_and_false_marks_are_counted(case):
    def lesion(x):
        return Scan(np.zeros((64, 64)), filled([square(x, 0, 10)], (64, 64)), Box(x, 0, 10, 10))

    scans = {"a": lesion(0), "b": lesion(40), "c": lesion(0), "d": Scan(np.zeros((64, 64)))}
    cases = [
        replace(case, key="a", digest="two rows"),
        replace(case, key="b", digest="two rows"),
        replace(case, key="c", digest="missed"),
        replace(case, key="d", digest="healthy", region="none", label="normal"),
        replace(case, key="d", digest="not outlined", region="none"),
    ]
    outlines = [[square(5, 0, 10)]] * 2 + [[], [square(0, 0, 5)], [square(0, 0, 5)]]
    matches = match_marks(cases, outlines, lambda c: scans[c.key], "Normal", stored=True)
    scores = finder_scores(matches)
    assert (scores.images, scores.lesions) == (3, 3)
    assert scores.dice == pytest.approx((2 * 50 / 300 + 0) / 2)
    assert (scores.found, scores.false_marks) == pytest.approx((1 / 3, 1 / 3))


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"benign": (20, 0), "malignant": (20, 0)}, Regions("mask", "mask", None, True)),
        (
            {"benign": (20, 0), "malignant": (20, 0), "no tumour": (0, 4)},
            Regions("mask", "mask", "no tumour", False),
        ),
        ({"benign": (12, 30), "malignant": (20, 0)}, Regions("mask", "mask", None, False)),
        ({"benign": (0, 30), "malignant": (20, 0)}, Regions("none", "mask", None, False)),
        ({"healthy": (0, 30), "tumour": (20, 0)}, Regions("none", "mask", "healthy", False)),
        ({"benign": (2, 30), "malignant": (2, 30)}, None),
        ({"benign": (0, 30), "malignant": (0, 30)}, None),
    ],
)
def test_what_the_regions_allow(case, counts, expected):
    """`counts` has each class's cases with a mask, and without."""
    kinds = [
        (label, region)
        for label, pair in counts.items()
        for region, count in zip(("mask", "none"), pair, strict=True)
        for _ in range(count)
    ]
    cases = [replace(case, label=k[0], region=k[1], patient=str(n)) for n, k in enumerate(kinds)]
    folds = [number % 3 for number in range(len(cases))]
    assert regions_for_finder(cases, folds, "auto", None) == expected
    assert regions_for_finder(cases, folds, "none", None) is None
    with pytest.raises(ParamsError, match="is no class"):
        regions_for_finder(cases, folds, "auto", "absent")


@given(st.integers(-40, 60), st.integers(-40, 60), st.integers(100, 400), st.integers(100, 400))
def test_a_traced_outline_is_that_of_the_whole_map_enlarged(x, y, width, height):
    chances = cv2.GaussianBlur(disc((48, 48), (30, 28), 9).astype(np.float32), (0, 0), 1)
    canvas = np.zeros((600, 600), bool)
    canvas[Box(x + 40, y + 40, width, height).slices] = cv2.resize(chances, (width, height)) >= 0.5
    outline = _traced(chances, 0.5, Box(x, y, width, height), (560, 560))
    assert dice(filled([outline], (560, 560)), canvas[40:, 40:]) > 0.97
    assert _traced(chances / 4, 0.5, Box(x, y, width, height), (560, 560)) is None


def test_an_interrupted_head_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(finder_head, "STEPS_BETWEEN_CHECKPOINTS", 4)
    asked = []

    def batch(step):
        asked.append(step)
        if asked == [0, *range(7)]:
            raise KeyboardInterrupt
        random = np.random.default_rng(step)
        targets = (random.random((2, 16, 16)) > 0.5).astype(np.float32)
        maps = random.integers(-50, 50, (2, 4, 4, 6), np.int8)
        return finder_head.Batch(maps, np.zeros((2, 4, 4, 2), np.float32), targets)

    def trained(name):
        return finder_head.train_head(batch, 10, 0, lambda _: None, tmp_path / name).state_dict()

    with pytest.raises(KeyboardInterrupt):
        trained("cut")
    resumed = trained("cut")
    assert asked[8:] == [0, *range(4, 10)]
    torch.testing.assert_close(resumed, trained("whole"), rtol=0, atol=0)


def test_pieces_that_grow_into_one_lesion_are_one_finding(monkeypatch):
    rough = [Mark(square(x, 0, 5), 0, 1) for x in (0, 10, 50)]
    grown = {0: square(0, 0, 20), 10: square(5, 0, 15), 50: square(50, 0, 8)}
    monkeypatch.setattr(Finder, "_rough_marks", lambda *_: rough)
    monkeypatch.setattr(Finder, "_closer", lambda _, m, __: Mark(grown[m.outline[0][0]], 0, 1))
    marks = Finder.model_construct().marks(Inputs(Scan(np.zeros((64, 64))), None))
    assert [mark.outline for mark in marks] == [grown[0], grown[50]]


def test_the_peak_and_the_screens_are_averaged_as_log_odds():
    screens = [SimpleNamespace(predict=lambda _, p=p: [1 - p, p]) for p in (0.1, 0.3)]
    finder, outline = Finder.model_construct(screens=screens), square(0, 0, 5)
    # Odds of 9 and of 1/4 have a geometric mean of 3/2.
    assert finder._screened(Mark(outline, 0, 0.9), None).confidence == 0.6
    assert finder._screened(Mark(outline, 0, 0), None).confidence == 0  # a blank image


def redrawn(first, lesion_in_round):
    """The width of a mark after its close-ups, and their number."""
    view, looks = View(size=48, margin=2, square=True), []

    def chances(inputs):
        looks.append(filled([lesion_in_round(len(looks))], (120, 120)))
        return view.outlines(replace(inputs.scan, mask=looks[-1]), "mask")[0].astype(np.float32)

    close = SimpleNamespace(chances=chances, network=SimpleNamespace(view=view))
    inputs = Inputs(Scan(np.zeros((120, 120))), None)
    mark = Finder.model_construct(close=close)._closer(Mark(first, 0, 1), inputs)
    return box_of(mark.outline).width, len(looks)


def test_close_ups_follow_a_lesion_until_its_outline_settles():
    lesion = square(44, 44, 32)
    assert redrawn(lesion, lambda _: lesion) == (pytest.approx(32, abs=2), 1)
    # The first close-up of a small mark cuts the lesion off.
    assert redrawn(square(55, 55, 10), lambda _: lesion) == (pytest.approx(32, abs=2), 3)


def test_a_last_round_that_runs_away_is_outvoted():
    rounds = [square(50, 50, 20), square(48, 48, 24), square(36, 36, 48)]
    assert redrawn(square(52, 52, 16), rounds.__getitem__) == (pytest.approx(24, abs=2), 3)

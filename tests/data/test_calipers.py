"""Calipers are found and erased, and what may be anatomy stays."""

import cv2
import numpy as np
import pytest
from builders import SHARED, cases_of, needs_shared, picture, save, write_rows
from hypothesis import given
from hypothesis import strategies as st

from lesionboard.data.calipers import has_calipers
from lesionboard.data.case import Box, Scan
from lesionboard.data.shortcuts import find_shortcuts
from lesionboard.data.views import View

SIDE = 96
ERASING, PLAIN = (View(kind="whole", size=SIDE, remove_calipers=on) for on in (True, False))


def tissue(seed):
    """Speckled, with one white pixel so that a mark does not change its range."""
    speckle = np.random.default_rng(seed).normal(0, 4, (SIDE, SIDE))
    pixels = (picture(seed, (SIDE, SIDE)) // 3 + 20 + speckle).astype(np.uint8)
    pixels[0, :2] = 255, 0
    return pixels


def marked(pixels, at=(40, 50), shape=cv2.MARKER_CROSS, size=13, colour=240):
    return cv2.drawMarker(pixels.copy(), at, colour, shape, size)


@given(
    st.integers(0, 99),
    st.tuples(st.integers(30, 80), st.integers(30, 80)),
    st.sampled_from([cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS]),
    st.integers(9, 25),
)
def test_a_view_hardly_shows_whether_a_cross_was_there(seed, at, shape, size):
    clean = Scan(tissue(seed))
    crossed = Scan(marked(clean.pixels, at, shape, size))
    assert has_calipers(crossed) and not has_calipers(clean)
    assert np.array_equal(ERASING.render(clean), PLAIN.render(clean))
    left, drawn = (cv2.absdiff(v.render(crossed)[0], v.render(clean)[0]) for v in (ERASING, PLAIN))
    assert left.max() < 50 and drawn.max() > 120


@pytest.mark.parametrize("depth", ["yellow", "16 bits"])
def test_colour_and_depth_make_no_difference(depth):
    if depth == "yellow":
        pixels = marked(np.dstack([tissue(0)] * 3), colour=(255, 255, 0))
    else:
        pixels = marked(tissue(0)).astype(np.uint16) * 200
    scan = Scan(pixels, box=Box(20, 30, 40, 40))
    assert has_calipers(scan)
    assert View(margin=1, size=40, remove_calipers=True).render(scan).max() < 140


@pytest.mark.parametrize("seed", range(5))
def test_calcifications_and_walls_stay(seed):
    pixels, random = tissue(seed), np.random.default_rng(seed)
    for centre in random.integers(8, 60, (8, 2)).tolist():
        cv2.circle(pixels, centre, int(random.integers(3)), 250, cv2.FILLED)
    cv2.line(pixels, (0, 75), (SIDE, 88), 250)
    assert np.array_equal(ERASING.render(Scan(pixels)), PLAIN.render(Scan(pixels)))


def test_the_audit_names_calipers_that_predict_the_label(tmp_path):
    rows = []
    for number in range(60):
        label = ("benign", "malignant")[number % 2]
        pixels = marked(tissue(number)) if number % 2 and number % 9 else tissue(number)
        rows.append({"image": save(tmp_path / f"{number}.png", pixels).name, "label": label})
    (found,) = find_shortcuts(cases_of(write_rows(tmp_path / "labels.csv", rows)))
    assert found.message.startswith("Use of calipers alone predicts the label")


@needs_shared
def test_it_agrees_with_the_publishers_of_bus_uclm():
    cases = cases_of(SHARED / "data/us-bus-uclm/labels.csv")
    found = np.array([case.calipers for case in cases])
    listed = np.array([case.columns["calipers"] == "yes" for case in cases])
    assert found[listed].mean() > 0.8 and found[~listed].mean() < 0.05

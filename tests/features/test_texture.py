from collections import Counter

import cv2
import numpy as np
import pytest
from builders import disc, picture
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern

from lesionboard.data.case import Scan
from lesionboard.features.shape import NAMES, shape_features
from lesionboard.features.texture import (
    FAMILIES,
    cooccurrence,
    lbp,
    statistics,
    texture_features,
    texture_names,
)
from lesionboard.features.texture.microstructure import microstructure_features
from lesionboard.learners.codebook import fit_codebook

NOISE = np.random.default_rng(0).integers(0, 256, (56, 56), np.uint8)
FLAT = np.full((56, 56), 77, np.uint8)
STRIPES = np.tile(np.repeat(np.uint8([0, 200]), 2), (56, 14))
RAMP = np.tile(np.arange(56, dtype=np.uint8) * 4, (56, 1))
PATCHES = np.stack([NOISE, FLAT, STRIPES, RAMP, picture(0, (56, 56)) // 8])


def test_glcm_equals_scikit_image():
    ours = cooccurrence.directional(PATCHES)
    averaged = cooccurrence.second_order(PATCHES, "GLCM")
    for index, patch in enumerate(PATCHES):
        matrix = graycomatrix(
            patch, [1, 2, 3], np.radians([0, 45, 90, 135]), symmetric=True, normed=True
        )
        for name in (key.split()[1] for key in averaged):
            expected = graycoprops(matrix, name)
            assert averaged[f"GLCM {name}"][index] == pytest.approx(expected[0].mean())
            if name not in ("variance", "entropy"):
                found = [
                    [
                        ours[f"GLCM {name} at {a} degrees, distance {d}"][index]
                        for a in (45, 90, 135)
                    ]
                    for d in (1, 2, 3)
                ]
                np.testing.assert_allclose(found, expected[:, 1:], atol=1e-9)


@pytest.mark.parametrize(("radius", "neighbours"), lbp.CIRCLES)
def test_lbp_equals_scikit_image(radius, neighbours):
    expected = [local_binary_pattern(patch, neighbours, radius) for patch in PATCHES]
    np.testing.assert_array_equal(lbp.codes(PATCHES, radius, neighbours), expected)


def test_third_order_counts_by_brute_force():
    patch = NOISE[:12, :12] // 64
    triples = Counter(
        (patch[r, c], patch[r, c + 2], patch[r + 2, c]) for r in range(10) for c in range(10)
    )
    shares = np.array(list(triples.values())) / 100
    found = cooccurrence.triple_features(patch[None], [(0, 2), (2, 0)])
    assert (found["entropy"][0], found["energy"][0] ** 2) == pytest.approx(
        (-shares @ np.log(shares), shares @ shares)
    )


def test_textures_whose_answer_is_known():
    noise, flat, stripes, ramp, _ = (
        dict(zip(texture_names(tuple(FAMILIES)), row, strict=True))
        for row in texture_features(PATCHES, list(FAMILIES))
    )
    assert (noise["Hurst index"], ramp["Hurst index"]) == pytest.approx((0, 1), abs=0.02)
    assert (stripes["autocorrelation at 2"], stripes["autocorrelation at 4"]) == pytest.approx(
        (0, 1)
    )
    assert (stripes["edge frequency"], stripes["edge contrast"], flat["edge frequency"]) == (
        1,
        100,
        0,
    )
    assert (
        stripes["edge orientation variability"] == 0 < 0.9 < noise["edge orientation variability"]
    )
    assert ramp["Laws level-edge energy"] == 4 * 8 * 16 / 2
    assert ramp["Laws spot-spot energy"] == 0
    assert flat["wavelet entropy, level 2 approximation"] == pytest.approx(np.log2(14 * 14))
    assert (
        stripes["grey mean"],
        stripes["grey deviation"],
        stripes["grey kurtosis"],
    ) == pytest.approx((100, 100, 1))
    assert statistics.first_order(FLAT[None])["grey skewness"] == 0


def test_microstructures_tell_order_from_noise():
    codebook = fit_codebook(PATCHES, 50, seed=0)
    noise, flat, stripes = microstructure_features(PATCHES[:3], **codebook.arrays)[:, 6]  # entropy
    assert flat == 0 < stripes < np.log(8.01) < noise


@given(st.integers(8, 20), st.integers(0, 255))
def test_tiny_and_flat_patches_give_finite_values(side, level):
    patches = np.stack([np.full((side, side), level, np.uint8), NOISE[:side, :side]])
    assert np.isfinite(texture_features(patches, list(FAMILIES))).all()


def shape_of(mask, pixels=None, **geometry):
    pixels = np.where(mask, 50, 200).astype(np.uint8) if pixels is None else pixels
    return dict(zip(NAMES, shape_features(Scan(pixels, mask, **geometry)), strict=True))


def test_shapes_whose_answer_is_known():
    blank = np.zeros((200, 200), np.uint8)
    round_mask = disc((200, 200), (100, 80), 30)
    circle = shape_of(round_mask)
    assert circle["solidity"] > 0.97 > circle["circularity"] > 0.85
    assert circle["contrast across the edge"] > 0.8
    assert circle["shadow behind"] == pytest.approx(0, abs=0.02)
    shadowed = np.full((200, 200), 200, np.uint8)
    shadowed[110:, 70:131] = 0
    assert shape_of(round_mask, shadowed)["shadow behind"] > 0.9
    cross = (
        cv2.rectangle(
            cv2.rectangle(blank.copy(), (40, 80), (159, 119), 1, -1), (80, 40), (119, 159), 1, -1
        )
        > 0
    )
    assert shape_of(cross)["solidity"] == pytest.approx(5 / 7, abs=0.01)
    upright = cv2.ellipse(blank.copy(), (100, 100), (20, 40), 0, 0, 360, 1, -1) > 0
    assert (
        shape_of(upright)["orientation"] > 0.97 > 0.03 > shape_of(upright.T.copy())["orientation"]
    )
    assert shape_of(upright, aspect=0.5)["elongation"] < 0.03


@given(*[st.integers(0, 47)] * 2, *[st.integers(1, 64)] * 2)
def test_any_region_has_a_finite_shape(x, y, width, height):
    mask = np.zeros((48, 64), bool)
    mask[y : y + height, x : x + width] = True
    assert np.isfinite(list(shape_of(mask, picture()).values())).all()

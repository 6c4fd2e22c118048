import numpy as np
import pytest
from builders import disc, picture

from lesionboard.data.case import Box, Scan
from lesionboard.data.views import View
from lesionboard.features.zones import ZonePooling, band_zones, lesion_zones, oriented


def test_the_zones_of_a_disc_have_the_areas_worked_out_on_paper():
    areas = lesion_zones(disc((400, 400), (200, 200), 100)).sum(axis=(1, 2)) / (np.pi * 100**2)
    assert areas[:3] == pytest.approx([0.65**2, 1.25**2 - 0.75**2, 1.8**2 - 1], rel=0.05)


def test_a_box_stands_for_its_ellipse():
    scan = Scan(picture(0, (200, 200)), disc((200, 200), (60, 90), 40), Box(20, 50, 81, 81))
    view = View(size=64, margin=2)
    drawn, marked = (view.outlines(scan, region) for region in ("box", "mask"))
    assert (drawn & marked).sum() / (drawn | marked).sum() > 0.93


def test_eight_orientations_are_all_the_symmetries_of_a_square():
    image = np.arange(9).reshape(3, 3)
    expected = {np.rot90(side, turns).tobytes() for side in (image, image.T) for turns in range(4)}
    assert {each.tobytes() for each in oriented(image[None], 8)} == expected


def test_pooling_bands_on_paper():
    pooling = ZonePooling(region="none")
    grid = pooling.grid(np.arange(9, dtype=np.float32).reshape(1, 1, 3, 3))
    pooled = pooling.pool(grid, pooling.weights(band_zones(30)[None], 3))
    assert pooled[0] == pytest.approx([1, 4, 7, 4, np.sqrt(60 / 9), 0, 8], abs=1e-3)


@pytest.mark.parametrize("filled", [False, True])
def test_a_lesion_that_misses_or_fills_the_view_still_pools(filled):
    pooling = ZonePooling(region="mask")
    weights = pooling.weights(lesion_zones(np.full((32, 32), filled))[None], 4)
    assert pooling.pool(np.ones((1, 4, 4, 1), np.float32), weights) == pytest.approx(
        np.ones((1, 4))
    )

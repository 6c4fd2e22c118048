import numpy as np
import pytest
from builders import disc, picture
from hypothesis import given
from hypothesis import strategies as st

from lesionboard.data.case import Box, Scan
from lesionboard.data.film import remove_film_labels
from lesionboard.data.profile import Profile
from lesionboard.data.views import View
from lesionboard.errors import DataError

PIXELS = picture(0, (200, 200))


def test_a_patch_is_padded_at_the_border():
    (patch,) = View(kind="patch", window=64, size=64).render(Scan(PIXELS, box=Box(0, 0, 16, 16)))
    assert np.array_equal(patch[24:, 24:, 0], PIXELS[:40, :40])
    assert not patch[:24].any()


def test_millimetres_correct_pixels_that_are_not_square():
    view, box = View(kind="patch", window_mm=20), Box(90, 90, 20, 20)
    assert view.windows(Scan(PIXELS, box=box, spacing=(1.0, 0.5), aspect=2)) == [
        Box(80, 90, 40, 20)
    ]
    with pytest.raises(DataError, match="spacing"):
        view.windows(Scan(PIXELS, box=box))


def test_sliding_patches_lie_in_their_zone():
    mask = disc((200, 200), (100, 100), 45)
    for zone, (least, most) in {"lesion": (0.9, 1), "around": (0, 0)}.items():
        windows = View(kind="sliding", window=20, zone=zone).windows(
            Scan(PIXELS, mask, Box(55, 55, 91, 91))
        )
        assert len(set(windows)) == 8
        assert all(least <= mask[window.slices].mean() <= most for window in windows)


@given(
    st.sampled_from(["whole", "lesion", "patch", "sliding"]),
    *[st.integers(0, 199)] * 2,
    *[st.integers(1, 200)] * 2,
)
def test_any_box_gives_inputs_of_the_stated_size(kind, x, y, width, height):
    scan = Scan(PIXELS, box=Box(x, y, width, height).clip(PIXELS.shape))
    inputs = View(kind=kind, size=24, intensity="view").render(scan)
    assert inputs.shape[1:] == (24, 24, 3)
    assert 1 <= len(inputs) <= 8


def test_film_labels_go_and_the_breast_stays():
    breast = disc((400, 400), (0, 200), 170) * np.uint8(120)
    film = breast.copy()
    film[20:60, 300:380] = 255
    assert np.array_equal(remove_film_labels(Scan(film)).pixels, breast)


def test_auto_removal_keeps_a_second_body_and_spares_crops_and_thumbnails():
    pixels = np.zeros((400, 400), np.uint8)
    pixels[100:, :150] = pixels[200:, 280:] = pixels[20:50, 200:260] = 200
    view = View(kind="whole", size=400, remove_labels="auto")
    (seen,) = view.sized(Profile(9, 2, "none", 400, None)).render(
        Scan(pixels, box=Box(200, 20, 60, 30))
    )
    assert (seen[300, 50, 0], seen[300, 350, 0], seen[35, 230, 0]) == (255, 255, 0)
    assert not view.sized(Profile(9, 2, "none", 28, None)).remove_labels
    assert not View(remove_labels="auto").sized(Profile(9, 2, "box", 400, 0.1)).remove_labels

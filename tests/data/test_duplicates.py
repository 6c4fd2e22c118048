from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import safetensors.numpy
from builders import SHARED, cases_of, lesion_set, needs_shared, picture
from copies import EDITS, case_of, cropped, recompressed, resized, tilted

from lesionboard.data.copies.duplicates import picture_groups
from lesionboard.data.copies.signatures import signature
from lesionboard.data.groups import components
from lesionboard.data.phantoms import LOOKS, simulate
from lesionboard.inference.seen import Seen, seen_hashes, was_seen


def tissue(seed, shape=(144, 192)):
    """Simulated: large structures with finer ones on top."""
    fine = cv2.GaussianBlur(np.random.default_rng([seed, 1]).normal(size=shape), (0, 0), 2)
    return np.clip(30 + 0.7 * picture(seed, shape) + 100 * fine, 0, 255).astype(np.uint8)


def cases_from(pictures):
    return [case_of(pixels, str(number)) for number, pixels in enumerate(pictures)]


def groups_of(pictures):
    return picture_groups(cases_from(pictures)).tolist()


def released_blob(pictures):
    """As earlier releases wrote it, for pictures under 192 pixels."""
    rows = []
    for pixels in pictures:
        small = cv2.resize(pixels.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
        rows.append(np.packbits(cv2.dct(small - small.mean())[:16, :16].ravel()[1:] > 0))
    return safetensors.numpy.save({"hashes": np.unique(rows, axis=0)})


@pytest.mark.parametrize("kind", EDITS)
def test_the_audit_and_the_bundle_find_the_same_copies(kind):
    random = np.random.default_rng(0)
    originals = [tissue(seed) for seed in range(6)]
    copies = [recompressed(EDITS[kind](pixels, random), 85) for pixels in originals]
    assert groups_of(originals + copies) == [*range(6)] * 2
    for learnt, asked in ((originals, copies), (copies, originals)):
        found = was_seen(seen_hashes(cases_from(learnt[:4])), cases_from(asked))
        assert found.tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("rounds", [1, 8])
def test_an_original_keeps_all_its_copies(rounds):
    random = np.random.default_rng(1)
    copies = [edit(tissue(0), random) for edit in [*EDITS.values()] * rounds]
    assert groups_of([tissue(1), *copies, tissue(0)]) == [0] + [1] * (len(copies) + 1)


def test_a_drifting_sequence_is_cut_up_without_parting_a_frame_from_its_copies():
    keys = [tissue(seed).astype(float) for seed in range(5)]
    frames = [
        ((1 - share) * keys[key] + share * keys[key + 1]).astype(np.uint8)
        for key in range(4)
        for share in np.arange(10) / 10
    ]
    assert np.bincount(groups_of(frames)).max() <= 10
    frame = frames[15]
    copies = [frame[::-1], np.rot90(frame), tilted(frame, 12), cropped(frame, 0.1, 0, 0, 0.05)]
    groups = groups_of(frames + copies)
    assert groups[40:] == [groups[15]] * 4
    assert np.bincount(groups).max() <= 16


def head(seed):
    inside = cv2.ellipse(np.zeros((192, 192), np.uint8), (96, 96), (55, 68), 0, 0, 360, 1, -1)
    pixels = inside * (40 + tissue(seed, (192, 192)) // 4)
    return cv2.ellipse(pixels, (96, 96), (55, 68), 0, 0, 360, 255, 5)


def fan(seed):
    inside = cv2.ellipse(np.zeros((144, 192), np.uint8), (96, 15), (115, 115), 0, 55, 125, 1, -1)
    return cv2.rectangle(inside * (90 + tissue(seed) // 4), (0, 0), (191, 10), 255, -1)


def phantom(seed):
    return simulate(LOOKS["cyst"], 30, np.random.default_rng(seed))[0]


def smooth(seed):
    return picture(seed, (64, 64))


@pytest.mark.parametrize("make", [head, fan, phantom, smooth])
def test_a_shared_outline_is_no_match(make):
    pictures = [make(seed) for seed in range(40)]
    assert groups_of([*pictures, tilted(pictures[3], 10)[:, ::-1]]) == [*range(40), 3]
    assert not was_seen(seen_hashes(cases_from(pictures[:20])), cases_from(pictures[20:])).any()


def test_simulated_lesions_are_distinct(tmp_path):
    assert picture_groups(cases_of(lesion_set(tmp_path, 60))).tolist() == [*range(120)]


def test_depth_colour_and_brightness_make_no_difference():
    pixels = tissue(0)
    versions = [pixels.astype(np.uint16) * 200, np.dstack([pixels] * 3), pixels / 1e4, pixels // 2]
    assert groups_of([pixels, *(np.flip(version, 1) for version in versions)]) == [0] * 5


def test_a_picture_with_an_empty_middle_is_known_by_its_outline():
    rims = [cv2.circle(tissue(seed, (192, 192)), (96, 96), 98, 0, -1) for seed in range(3)]
    assert groups_of([*rims, resized(rims[1], 0.75)]) == [0, 1, 2, 1]


@pytest.mark.filterwarnings("error")
def test_blank_tiny_and_no_pictures():
    odd = [np.full((50, 70), level, np.uint8) for level in (0, 0, 77)]
    odd += [np.ones((1, 1), np.uint8), tissue(0)[:1], tissue(1)[:, :2], tissue(2)[:3, :3]]
    assert groups_of(odd) == [*range(7)]
    assert groups_of([]) == []
    assert not was_seen(seen_hashes(cases_from(odd)), cases_from([tissue(3)])).any()
    assert not was_seen(seen_hashes([]), cases_from(odd)).any()
    assert was_seen(seen_hashes(cases_from(odd)), []).tolist() == []


def test_components_are_named_by_their_lowest_index():
    assert components(6, iter([(5, 3), (4, 1), (3, 4), (2, 2)])).tolist() == [0, 1, 2, 1, 1, 1]
    assert components(2, []).tolist() == [0, 1]
    assert components(0, []).tolist() == []


def test_a_seen_picture_marks_its_patients_other_cases():
    stored = seen_hashes([case_of(tissue(0), "learnt", "A")])
    cases = [
        case_of(tissue(0)[::-1], "mirrored", "B"),
        case_of(tissue(1), "another view", "B"),
        case_of(tissue(2), "fresh", "C"),
    ]
    assert was_seen(stored, cases).tolist() == [True, True, False]


def test_the_blob_is_small_and_does_not_depend_on_order():
    cases = cases_from(map(tissue, range(20)))
    stored = seen_hashes(cases)
    assert stored == seen_hashes(cases[::-1] + cases[:3])
    assert stored == seen_hashes(cases[:12], seen_hashes(cases[8:]))
    assert len(stored) < 20 * 128
    assert len(cases[0].signature) < 4000


def test_released_blobs_still_recognise_their_pictures_and_can_be_added_to():
    old = released_blob([tissue(0), tissue(1)])
    asked = cases_from([tissue(0), resized(tissue(1), 0.6), tilted(tissue(2), 9), tissue(3)])
    assert was_seen(old, asked).tolist() == [True, True, False, False]
    added = seen_hashes(cases_from([tissue(2)]), old)
    assert was_seen(added, asked).tolist() == [True, True, True, False]
    assert was_seen(seen_hashes(cases_from([tissue(3)]), added), asked).all()


def test_threads_share_one_memory():
    seen = Seen(seen_hashes(cases_from(map(tissue, range(0, 24, 2)))))
    signatures = [signature(tilted(tissue(seed), 7)) for seed in range(24)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(seen.holds, signatures)) == [True, False] * 12


@needs_shared
def test_five_real_copies_are_one_picture():
    files = sorted((SHARED / "cases/copies").glob("*.jpg"))
    cases = cases_from(cv2.imread(str(file)) for file in files)
    assert picture_groups(cases).tolist() == [0] * 5
    assert all(was_seen(seen_hashes([case]), cases).all() for case in cases)


@needs_shared
def test_real_liver_frames_are_paired_but_not_chained():
    sizes = np.bincount(picture_groups(cases_of(SHARED / "data/us-liver/labels.csv")))
    assert (sizes > 1).sum() >= 10 and sizes.max() <= 5

import numpy as np
import pytest

from lesionboard.evaluation.subgroups import subgroups_of

PATIENTS = np.arange(120) // 2
RANDOM = np.random.default_rng(0)


def groups(name, per_patient):
    values = np.array([str(value) for value in per_patient])[PATIENTS]
    return {
        level: int(cases.sum()) for level, cases in subgroups_of(name, values, PATIENTS).items()
    }


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("name", [f"Planted {number}" for number in range(60)]),
        ("hospital number", RANDOM.integers(10**6, 10**7, 60)),
        ("RecordNo", RANDOM.integers(100, 200, 60)),
        ("row", range(60)),
        ("born", [f"19{number + 30}-03-04" for number in range(60)]),
        ("seen", 20200101 + RANDOM.integers(0, 28, 60)),
        ("notes", [""] * 52 + [f"her sister rang on day {day}" for day in range(8)]),
        ("notes", ["none"] * 10 + ["ok"] * 10 + [f"note {number}" for number in range(40)]),
        ("file", [f"scan-{number}.dcm" for number in range(60)]),
        ("site", ["A"] * 59 + ["B"]),
    ],
)
def test_nothing_that_singles_out_a_person_is_a_subgroup(name, values):
    assert groups(name, values) == {}


def test_ten_patients_with_many_images_each_are_no_ten_groups():
    patients = np.arange(200) // 20
    assert subgroups_of("name", np.char.add("Planted ", patients.astype(str)), patients) == {}


def test_sizeable_groups_stay_and_small_ones_are_pooled():
    sites = ["A"] * 30 + ["B"] * 18 + [""] * 6 + ["C", "C", "D", "D", "E", "F"]
    assert groups("site", sites) == {"A": 60, "B": 36, "(not available)": 12, "(other)": 12}


def test_numbers_come_in_bands_whatever_stands_for_a_missing_one():
    ages = [*(30 + np.arange(54) // 2), "not available", "not available", "n/a", "", "?", "-"]
    assert groups("Age", ages) == {
        "38.67 or less": 36,
        "over 38.67, up to 47.33": 36,
        "over 47.33": 36,
        "(not available)": 12,
    }

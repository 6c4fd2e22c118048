from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionboard.data.case import Case
from lesionboard.data.splits import LEFT_OUT, TEST, Ledger, Splitting, leaking, split_cases
from lesionboard.errors import DataError


def case(number, patient, label=None, **fields):
    facts = {"key": "", "signature": "", "width": 1, "height": 1, "region": "none", "blank": False}
    name = str(number)
    return Case(
        image=name,
        path=name,
        digest=name,
        patient=str(patient),
        label=label or "ab"[patient % 2],
        **facts,
        **fields,
    )


def split(cases, ledger=None, pictures=None, **options):
    pictures = np.arange(len(cases)) if pictures is None else np.array(pictures)
    return split_cases(cases, pictures, ledger or Ledger({}, 5), Splitting(**options), seed=0)[0]


def test_it_is_stratified():
    cases = [case(n, n, "rare" if n < 25 else "common") for n in range(125)]
    places = split(cases)
    assert np.bincount(places[:25] + 1).tolist() == [5, 4, 4, 4, 4, 4]
    assert np.bincount(places[25:] + 1).tolist() == [20, 16, 16, 16, 16, 16]


@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(0, 150)), min_size=5, max_size=80), st.data()
)
def test_nobody_changes_sides_and_nothing_leaks_as_data_arrives(rows, data):
    cases = [case(number, patient) for number, (patient, _) in enumerate(rows)]
    pictures, ledger = np.array([picture for _, picture in rows]), Ledger({}, 5)
    first = data.draw(st.integers(1, len(rows)))
    before, after = split(cases[:first], ledger, pictures[:first]), split(cases, ledger, pictures)
    assert np.array_equal(after[:first], before)
    assert np.array_equal(split(cases, ledger, pictures), after)
    for keys in (pictures, np.array([patient for patient, _ in rows])):
        assert all(len(set(after[keys == key]) - {LEFT_OUT}) <= 1 for key in keys)


def test_a_new_bridge_is_left_out():
    cases, ledger = [case(n, n) for n in range(30)], Ledger({}, 5)
    places = split(cases, ledger).tolist()
    bridge = case(99, places.index(0))
    assert split([*cases, bridge], ledger, [*range(30), places.index(TEST)]).tolist() == [
        *places,
        LEFT_OUT,
    ]


def test_the_ledger_outlives_removal_saving_and_another_number_of_folds(tmp_path):
    cases, ledger = [case(n, n // 2) for n in range(80)], Ledger({}, 5)
    places = split(cases, ledger)
    split(cases[40:], ledger)
    ledger.write(tmp_path / "ledger.csv")
    refolded = split(cases, Ledger.read(tmp_path / "ledger.csv", 3), folds=3, test_fraction=0.5)
    assert np.array_equal(refolded == TEST, places == TEST)
    assert set(refolded) == {TEST, 0, 1, 2}


def test_a_split_column_is_followed_even_where_it_leaks():
    cases = [case(n, n % 18, split="test" if n >= 15 else "train") for n in range(20)]
    cases[19].image = cases[1].image
    ledger = Ledger({}, 5)
    places = split(cases, ledger)
    assert (places == TEST).tolist() == [False] * 15 + [True] * 5
    assert np.array_equal(split(cases, ledger), places)
    assert np.flatnonzero(leaking(cases, np.arange(20), places)).tolist() == [18, 19]
    cases[3].split = "test"
    with pytest.raises(DataError, match="was a train case"):
        split(cases, ledger)


def test_ids_belong_to_their_data_set_and_the_test_set_to_its_site():
    cases = [case(n, n % 20, dataset="xy"[n // 20]) for n in range(40)]
    places = split(cases, test_site="Y", test_fraction=0.5)
    assert [(places[:20] == TEST).sum(), (places[20:] == TEST).sum()] == [0, 10]
    for each in cases:
        each.shared_ids = True
    assert np.array_equal(*split(cases).reshape(2, 20))


@pytest.mark.parametrize("patient", [0, 77], ids=["a known patient", "a new patient"])
def test_with_a_split_column_a_new_copy_bridges_no_folds(patient):
    cases, ledger = [case(n, n, split="train") for n in range(30)], Ledger({}, 5)
    places = split(cases, ledger).tolist()
    elsewhere = next(n for n in range(30) if places[n] != places[0])
    cases += [case(n, patient, split="train") for n in (98, 99)]
    pictures = [*range(30), 0, elsewhere]
    after = split(cases, ledger, pictures).tolist()
    assert after[:30] == places
    assert after[30:] in ([places[0], LEFT_OUT], [LEFT_OUT, places[elsewhere]])
    assert split(cases, ledger, pictures).tolist() == after


@pytest.mark.parametrize("side", [None, "train"])
def test_of_copies_found_later_in_two_folds_one_is_left_out(side):
    cases, ledger = [case(n, n, split=side) for n in range(30)], Ledger({}, 5)
    places, pictures = split(cases, ledger), np.arange(30)
    first, second = sorted(places.tolist().index(fold) for fold in (0, 1))
    pictures[second], places[second] = first, LEFT_OUT
    assert np.array_equal(split(cases, ledger, pictures), places)
    assert np.array_equal(split(cases[::-1], ledger, pictures[::-1]), places[::-1])


def test_a_new_patient_with_exact_copies_from_two_places_bridges_nothing():
    cases, ledger = [case(n, n) for n in range(30)], Ledger({}, 5)
    places = split(cases, ledger).tolist()
    originals = [places.index(place) for place in (0, 1, TEST)]
    cases += [replace(cases[n], image=f"copy {n}", patient="new") for n in originals]
    for _ in range(2):
        after = split(cases, ledger, [*range(30), *originals]).tolist()
        assert after == [*places, 0, LEFT_OUT, LEFT_OUT]


def test_images_that_gain_patient_ids_keep_their_side_and_leak_nothing():
    cases, ledger = [case(n, n // 3) for n in range(90)], Ledger({}, 5)
    before = split([replace(each, patient=None) for each in cases], ledger)
    after = split(cases, ledger)
    assert np.array_equal(split(cases, ledger), after)
    assert np.array_equal(after[after != LEFT_OUT], before[after != LEFT_OUT])
    assert np.array_equal(after == TEST, before == TEST)
    assert all(len(set(own[own >= 0])) <= 1 for own in after.reshape(-1, 3))
    assert np.array_equal(split(cases, ledger, folds=4) == TEST, before == TEST)


@pytest.mark.parametrize("side", [None, "train"])
def test_with_exact_copies_and_a_wider_rule_for_copies_a_rerun_changes_nothing(side):
    for seed in range(50):
        random, ledger = np.random.default_rng(seed), Ledger({}, 5)
        patients, digests = random.integers(30, size=50), random.integers(300, size=50)
        cases = [
            replace(case(n, patients[n], split=side), digest=str(digests[n])) for n in range(50)
        ]
        before = split(cases[:35], ledger, digests[:35] // 2)
        after = split(cases, ledger, digests // 4)
        assert np.all((after[:35] == before) | (after[:35] == LEFT_OUT))
        assert np.array_equal(split(cases, ledger, digests // 4), after)
        for keys in (patients, digests // 4):
            assert all(len(set(after[(keys == key) & (after >= 0)])) <= 1 for key in keys)

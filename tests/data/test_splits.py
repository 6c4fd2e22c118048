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

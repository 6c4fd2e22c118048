"""Reading clinical columns and readers' scores, and the additive model on them."""

import numpy as np
import pytest
from builders import cases_of, lesion_set, read_rows, write_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from lesionboard.data.clinical import Facts
from lesionboard.data.clinical_checks import check_clinical, kinds_of
from lesionboard.data.people import Row, examinations
from lesionboard.errors import DataError, LesionboardError
from lesionboard.inference.additive import Terms
from lesionboard.learners.additive import choose_additive
from lesionboard.study.outputs import data_hash
from lesionboard.study.params import Data

PATIENTS = 60


@pytest.fixture(scope="module")
def with_columns(tmp_path_factory):
    """Cases from a sheet with these columns added, each given as its cells in turn."""
    sheet = lesion_set(tmp_path_factory.mktemp("set"), PATIENTS, views=1)

    def read(reading=None, **columns):
        rows = [
            row | {name: cells[number % len(cells)] for name, cells in columns.items()}
            for number, row in enumerate(read_rows(sheet))
        ]
        return cases_of(write_rows(sheet.with_name("more.csv"), rows), **reading or {})

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["61", "47.5", "not available", "", "52,5", "N/A"], [61, 47.5, None, None, 52.5, None]),
        (["1,250", "0,5", "1.300", "2.000,5"], [1.25, 0.5, 1300, 2000.5]),
        (["1.250", "0,5", "2.5"], [1.25, 0.5, 2.5]),
        (["F", "f", "M", "?"], ["f", "f", "m", None]),
        (["1.0", "0", "1"], ["1", "0", "1"]),
        (["+", "-", "none", "unknown"], ["+", "-", "none", None]),
        (["3", "4a", "4B", "5"], ["3", "4a", "4b", "5"]),
    ],
)
def test_cells_as_people_type_them(with_columns, cells, values):
    cases = with_columns(**{"Lab value": cells})
    kinds = kinds_of(cases, ["lab_value"])
    assert [Facts.of(c).values(kinds).get("lab_value") for c in cases[: len(cells)]] == values


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("agee", ["40", "50", "60"], "did you mean 'age'"),
        ("label", ["40"], "holds the label"),
        ("age", [*map(str, range(30, 59)), ">89"], "P029-0.png: `age` is '>89'"),
        ("age", ["30", "40", "50", "#DIV/0!"], "write a plain number"),
        ("age", ["1,200", "35", "7"], "write 1200 or 1.200"),
        ("age", [f"K-{n}" for n in range(PATIENTS)], "ids, free text"),
        ("age", [""], "no value"),
        ("age", ["no", "yes"] * 29 + ["yes", "yes"], "nearly equals the label"),
        ("age", [str(n + 100 * (n % 2)) for n in range(PATIENTS)], "nearly equals the label"),
        ("age", [cell for n in range(30) for cell in ("", str(n))], "nearly equals the label"),
    ],
)
def test_a_column_that_cannot_be_an_input_is_refused(with_columns, name, cells, cause):
    cases = with_columns(age=cells)
    with pytest.raises(LesionboardError, match=cause):
        check_clinical(cases, cases, [name])


def test_columns_that_differ_only_in_a_sign_are_not_confused(with_columns):
    facts = Facts.of(with_columns(**{"ER": ["+"], "ER %": ["80"]})[0])
    assert (facts.cell("er"), facts.cell("ER %")) == ("+", "80")
    with pytest.raises(DataError, match="could each be"):
        facts.cell("er_")


def test_a_strong_variable_is_no_leak_and_an_edit_of_it_changes_the_data(with_columns):
    ages = np.random.default_rng(0).normal(50 + 15 * (np.arange(PATIENTS) % 2), 9).round()
    cases, edited = with_columns(age=ages), with_columns(age=[1, *ages[1:]])
    check_clinical(cases, cases, ["age"])
    assert data_hash(cases, ["age"]) != data_hash(edited, ["age"])
    assert data_hash(cases) == data_hash(edited)
    with pytest.raises(ValueError, match="both `clinical` and `readers`"):
        Data(simulated_patients=9, clinical="age, BI-RADS", readers=["birads"])


@pytest.mark.parametrize(
    ("name", "cells", "ranks"),
    [
        ("birads", ["0", "2", "3.0", "6", "n/a"], [None, 2, 3, None, None]),
        ("dr", ["BI-RADS 3", "4a", "4", "4 C", "birads-5"], [3, 3.75, 4, 4.25, 5]),
        ("dr", ["LR-3", "LR-M", "LR-NC", "TR4"], [3, 5, None, 4]),
        ("dr", ["0", "0,5", "80%", "-1"], [0, 0.5, 80, -1]),
    ],
)
def test_readers_scores_are_ranked(with_columns, name, cells, ranks):
    cases = with_columns({"readers": [name]}, **{name: cells})[: len(cells)]
    assert [c.opinions[name].rank if c.opinions else None for c in cases] == ranks


def test_diagnoses_are_classes_and_a_slip_is_named(with_columns):
    reading = {"readers": ["dr"], "labels": {"cyst": "benign"}}
    cases = with_columns(reading, dr=["Malignant", "cyst"])
    assert [case.opinions["dr"] for case in cases[:2]] == [("malignant", None), ("benign", None)]
    with pytest.raises(DataError, match="holds 'malignent'"):
        with_columns(reading, dr=["benign", "malignent"])


def test_a_view_that_two_people_have_is_not_one_examination():
    rows = [Row(("", "1"), view, person) for person in "AB" for view in ("cc", "mlo")]
    assert examinations(rows) == ([[0, 1], [2, 3]], [])
    assert examinations([rows[0], rows[3]]) == ([[0, 1]], [])


def simulated(cases, seed, effect):
    """The image's evidence and an age add up in the log odds."""
    random = np.random.default_rng(seed)
    image, age = random.normal(0, 1.5, cases), random.normal(55, 12, cases)
    truth = expit(image + effect((age - 55) / 12))
    shares = np.column_stack([expit(-image), expit(image)])
    rows = [{"age": own, "noise": "ab"[n % 2]} for n, own in enumerate(age)]
    terms = Terms.of(shares, rows, {"age": "number", "noise": "category"})
    return terms, (random.random(cases) < truth).astype(int), np.column_stack([image, age]), truth


def chosen(terms, labels):
    return choose_additive({"": terms}, labels, np.arange(len(labels)), np.arange(len(labels)) % 5)


def test_it_matches_logistic_regression_on_a_line_and_beats_it_on_a_curve():
    for effect, margin in ((lambda z: z, -0.01), (lambda z: z**2 - 1, 0.05)):
        (terms, labels, x, _), (fresh, truth, fresh_x, _) = (
            simulated(n, seed, effect) for seed, n in enumerate((800, 5000))
        )
        reference = LogisticRegression(alpha=0.01).fit(x, labels).predict_proba(fresh_x)
        assert (
            log_loss(truth, reference) - log_loss(truth, chosen(terms, labels).model(fresh))
            > margin
        )


def test_noise_costs_little_and_a_blocks_labels_never_reach_its_own_answers():
    terms, labels, x, _ = simulated(300, 1, lambda z: 0)
    nested, first = chosen(terms, labels).nested, np.arange(300) % 5 == 0
    assert roc_auc_score(labels, nested[:, 1]) > roc_auc_score(labels, x[:, 0]) - 0.01
    assert (chosen(terms, np.where(first, 1 - labels, labels)).nested[first] == nested[first]).all()


@pytest.fixture(scope="module")
def fitted():
    return chosen(*simulated(300, 2, lambda z: z)[:2]).model


@given(st.floats(0.01, 0.99), st.floats(-1e9, 1e9))
def test_with_no_value_the_images_answer_stands_and_no_value_overrules_it(fitted, share, age):
    shares = np.array([[1 - share, share]])
    assert fitted(Terms.of(shares, [{}], fitted.kinds)) == pytest.approx(shares)
    assert np.abs(fitted.parts(Terms.of(shares, [{"age": age}], fitted.kinds))["age"]).max() < 2

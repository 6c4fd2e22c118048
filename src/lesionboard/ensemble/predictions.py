"""PREDICTIONS.csv: one row for each case and member."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lesionboard.data.listing import SPLITS
from lesionboard.data.readers.patient_columns import find_patient_column
from lesionboard.data.table import column_key, from_text, number, read_table, tidy, write_table
from lesionboard.ensemble.pool import Pool
from lesionboard.errors import DataError, LimitError
from lesionboard.evaluation.cohort import Cohort

REQUIRED = ("case", "member", "label")
MAX_MEMBERS = 200
SUM_TOLERANCE = 0.02


@dataclass
class Predictions:
    cases: list[str]
    pool: Pool
    cohort: Cohort
    is_test: np.ndarray
    folds: np.ndarray | None


def write_predictions(
    path: Path, cases: Sequence[str], pool: Pool, cohort: Cohort, folds: np.ndarray
) -> None:
    header = [
        *REQUIRED,
        *(f"p_{name}" for name in cohort.classes),
        "patient",
        "split",
        "fold",
        "latency_ms",
    ]
    costs = [round(pool.cost([member]), 2) for member in range(len(pool.names))]
    rows = (
        [
            case,
            name,
            cohort.classes[label],
            *probabilities.tolist(),
            str(patient),
            "validation",
            fold,
            cost,
        ]
        for case, label, patient, fold, members in zip(
            cases, cohort.labels, cohort.patients, folds, pool.probabilities, strict=True
        )
        for name, cost, probabilities in zip(pool.names, costs, members, strict=True)
    )
    write_table(path, header, rows)


def read_predictions(path: Path) -> Predictions:
    table = read_table(
        path, lambda keys: keys >= set(REQUIRED), "case, member, label and p_CLASS columns"
    )
    scored = [i for i, name in enumerate(table.header) if name[:2].lower() in ("p_", "p ")]
    scored.sort(key=lambda index: table.header[index][2:].strip())
    classes = [table.header[index][2:].strip() for index in scored]
    if len({name.casefold() for name in classes}) < max(2, len(classes)):
        raise DataError(f"{path.name} needs one p_CLASS column for each of two or more classes")
    keys = [column_key(name) for name in table.header]
    unscored = ["" if index in scored else name for index, name in enumerate(table.header)]
    if (patient_column := find_patient_column(unscored)) is not None:
        keys[patient_column] = "patient"
    others = {key: index for index, key in enumerate(keys) if key and index not in scored}
    if len(others) < sum(map(bool, keys)) - len(scored):
        raise DataError(f"{path.name} has two columns of one name: remove one")

    facts: dict[str, dict[str, str]] = {}
    values: dict[str, dict[str, list[float]]] = {}
    costs: dict[str, float] = {}
    varying, spellings = set(), set()
    fold_of: dict[tuple[str, str], str] = {}
    for row, cells in table.rows:
        given = {key: tidy(from_text(cells[index])) for key, index in others.items()}
        try:
            case, member, cost = given.pop("case"), given.pop("member"), given.pop("latencyms", "")
            spellings.add(given["label"])
            _normalise(given, case, member, classes)
            if case in values.setdefault(member, {}):
                raise DataError(f"{member} already has a row for case {case}: remove one")
            _check_fold(given, member, fold_of)
            values[member][case] = _probabilities([cells[index] for index in scored])
            costs[member] = number(cost, "latency_ms") if cost else 1.0
            varying |= {
                key for key, value in facts.setdefault(case, given).items() if given[key] != value
            }
            for key in varying & {"label", "patient", "split"}:
                raise DataError(
                    f"case {case} has another `{key}` in an earlier row: make them agree"
                )
        except DataError as error:
            raise DataError(f"{path.name} row {row}: {error}") from error
        if len(values) > MAX_MEMBERS:
            raise LimitError(f"{path.name} has more than the limit of {MAX_MEMBERS} members")
    if not facts:
        raise DataError(f"{path.name} has no rows under its header: add the predictions")
    for member, own in values.items():
        if missing := [case for case in facts if case not in own]:
            raise DataError(
                f"{member} lacks {len(missing)} case(s), such as {missing[0]}: add their rows"
            )

    columns = {
        key: np.array([given[key] for given in facts.values()])
        for key in given
        if key not in varying
    }
    probabilities = np.array([[own[case] for own in values.values()] for case in facts])
    pool = Pool(list(values), [{member: costs[member]} for member in values], probabilities)
    unidentified = np.full(len(facts), "patient" not in columns)
    patients = columns.pop("patient", np.array(list(facts)))
    lesions = columns.pop("lesion", None)
    if lesions is not None:
        lesions = np.array(
            [f"{p}/{own or f'#{c}'}" for p, own, c in zip(patients, lesions, facts, strict=True)]
        )
    labels, folds = columns.pop("label").astype(int), columns.pop("fold", None)
    is_test = columns.pop("split", np.full(len(facts), "")) == "test"
    # The labels' spelling wins over the header's.
    spelt = {name.casefold(): name for name in sorted(spellings)}
    classes = [name if name in spellings else spelt.get(name.casefold(), name) for name in classes]
    named = {table.header[others[key]]: column for key, column in columns.items()}
    cohort = Cohort(classes, labels, patients, None, lesions, named, unidentified)
    return Predictions(list(facts), pool, cohort, is_test, folds)


def _normalise(given: dict[str, str], case: str, member: str, classes: list[str]) -> None:
    if not (case and member and given.get("patient", "absent")):
        raise DataError("`case`, `member` or `patient` is empty: fill it in")
    known = [name.casefold() for name in classes]
    if given["label"].casefold() not in known:
        raise DataError(
            f"the label {given['label']!r} has no p_ column: use {' or '.join(classes)}"
        )
    given["label"] = str(known.index(given["label"].casefold()))
    if "patient" in given:
        given["patient"] = given["patient"].casefold()
    if "split" in given:
        if given["split"].casefold() not in SPLITS.keys() - {"train", "training"}:
            raise DataError(
                f"`split` is {given['split']!r}: write validation or test, and leave out "
                "predictions for cases that a member was trained on"
            )
        given["split"] = SPLITS[given["split"].casefold()]


def _check_fold(given: dict[str, str], member: str, fold_of: dict[tuple[str, str], str]) -> None:
    """Reject folds that split a patient. Reassigning them would not undo the leak in training."""
    if given.get("fold") and "patient" in given and given.get("split") != "test":
        first = fold_of.setdefault((member, given["patient"]), given["fold"])
        if first != given["fold"]:
            raise DataError(
                f"{member} has patient {given['patient']} in folds {first} and {given['fold']}, so "
                "its predictions have leaked: train it again on folds that keep each patient whole"
            )


def _probabilities(cells: list[str]) -> list[float]:
    values = [number(cell, "p_") for cell in cells]
    total = sum(values)
    if min(values) < 0 or abs(total - 1) > SUM_TOLERANCE:
        raise DataError(f"the probabilities are {', '.join(cells)}: give shares that sum to 1")
    return [value / total for value in values]

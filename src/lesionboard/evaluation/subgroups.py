"""Which columns may break results down: never one that would single out a person."""

import re

import numpy as np

MAX_GROUPS = 12
FEWEST_PATIENTS = 5  # in a group
MISSING, OTHER = "(not available)", "(other)"
SHARE_IN_GROUPS = 0.6  # of the filled cells; a column with more one-off values is free text
SHARE_OF_NUMBERS = 0.6  # of the cells; the others say in some way that there is no value
LONG_NUMBER = 10_000  # whole numbers from here on are record numbers or dates
PERSONAL_NUMBER = re.compile(
    r"(^|[^a-z])(id|uid|mrn|nr|no|index|record|accession|dob|birth\w*|born|date|phone|zip)($|[^a-z])"
)


def subgroups_of(name: str, values: np.ndarray, patients: np.ndarray) -> dict[str, np.ndarray]:
    """The cases of each group of a column. It is empty unless there are a few sizeable groups."""
    distinct, place = np.unique(values, return_inverse=True)
    numbers = np.array([_number(value) for value in distinct.tolist()])
    numeric = np.isfinite(numbers)
    if numeric.sum() > MAX_GROUPS and (
        numeric[place].mean() >= SHARE_OF_NUMBERS or (~numeric).sum() <= 3
    ):
        if _identifies(name, numbers[place], patients):
            return {}
        groups = _bands(numbers[place])
    else:
        groups = _categories(np.where(values == "", MISSING, values), patients)
    sizeable = {
        level: cases
        for level, cases in groups.items()
        if len(np.unique(patients[cases])) >= FEWEST_PATIENTS
    }
    return sizeable if len(sizeable.keys() - {OTHER}) > 1 else {}


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def _identifies(name: str, numbers: np.ndarray, patients: np.ndarray) -> bool:
    """Whether these are record numbers, row numbers or dates, rather than measurements."""
    if PERSONAL_NUMBER.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()):
        return True
    known = np.isfinite(numbers)
    if (numbers[known] % 1).any():
        return False
    people = len(np.unique(patients[known]))
    never_repeats = len(np.unique(numbers[known])) in (people, known.sum())
    return bool(np.median(numbers[known]) >= LONG_NUMBER or (never_repeats and people >= 30))


def _bands(numbers: np.ndarray) -> dict[str, np.ndarray]:
    known = np.isfinite(numbers)
    low, high = (float(f"{edge:.4g}") for edge in np.quantile(numbers[known], [1 / 3, 2 / 3]))
    return {
        f"{low:g} or less": known & (numbers <= low),
        f"over {low:g}, up to {high:g}": known & (numbers > low) & (numbers <= high),
        f"over {high:g}": known & (numbers > high),
        MISSING: ~known,
    }


def _categories(values: np.ndarray, patients: np.ndarray) -> dict[str, np.ndarray]:
    pairs = set(zip(values.tolist(), patients.tolist(), strict=True))
    levels, people = np.unique([level for level, _ in pairs], return_counts=True)
    commonest = np.argsort(-people, kind="stable")[:MAX_GROUPS]
    kept = np.sort(levels[commonest[people[commonest] >= FEWEST_PATIENTS]])
    grouped, filled = np.isin(values, kept), values != MISSING
    if (grouped & filled).sum() < SHARE_IN_GROUPS * filled.sum():
        return {}
    return {level: values == level for level in kept.tolist()} | {OTHER: ~grouped}

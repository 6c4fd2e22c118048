"""What a reader returns."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.labels import label_key
from lesionboard.data.reading import Conventions
from lesionboard.data.reading import Reading as Reading
from lesionboard.errors import DataError, suggestion

SPLITS = dict.fromkeys(("train", "training", "val", "valid", "validation", "dev"), "train") | {
    "test": "test",
    "testing": "test",
}


@dataclass
class Problem:
    kind: str
    message: str
    images: list[str] = field(default_factory=list)
    fatal: bool = False
    # Why a case is unusable, worded so that like cases can be counted together.
    cause: str | None = None


def unusable(image: str, cause: object, where: str = "") -> Problem:
    message = f"{where}{', ' * bool(where)}{image}: {cause}"
    return Problem("unusable", message, [image], fatal=True, cause=_in_general(str(cause)))


def _in_general(message: str) -> str:
    """A message without its remedy, and without the names and numbers of one case."""
    if " does not exist" in message:
        return "a file is missing"
    if " could be " in message:
        return "several files have its name"
    cause = re.sub(r" \(.*\)", "", message).partition(": ")[0]
    return re.sub(r"(?<!\w)'[^']*'|(?<!\w)-?\d+(\.\d+)?", "...", cause).replace("`", "")


def leave_out_unusable(problems: list[Problem], reading: Reading) -> Counter[str]:
    """Count the unusable cases by cause, or stop at them unless the user chose to go on."""
    if reading.unusable == "stop":
        raise_fatal(problems)
    return Counter(problem.cause or problem.kind for problem in problems if problem.fatal)


def unmatched_labels(conventions: Conventions, written: set[str]) -> list[Problem]:
    """Report mapped labels that no case has, since a misspelling would otherwise go unnoticed."""
    present = set(map(label_key, written))
    return [
        Problem(
            "unmatched_label",
            f"No case has the label {label!r} that is to be renamed or left out: "
            + suggestion(label, written),
        )
        for label in conventions.labels
        if label_key(label) not in present
    ]


def raise_fatal(problems: list[Problem]) -> None:
    """Report all bad files together."""
    messages = list(dict.fromkeys(problem.message for problem in problems if problem.fatal))
    if len(messages) > 1:
        raise DataError("\n  ".join([f"{len(messages)} cases cannot be used:", *messages]))
    if messages:
        raise DataError(messages[0])


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Each file that the data set needs, by its place in a copy of the data set.
    files: dict[str, Path] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # cases left out on purpose, by cause
    labels: set[str] = field(default_factory=set)  # as written

    def leave_out_label(self, label: str) -> None:
        self.labels.add(label)
        self.left_out[f"labelled {label_key(label)}"] += 1

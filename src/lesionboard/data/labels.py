"""Class names: one spelling for each, and the user's own names for them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from lesionboard.data.case import Entry
from lesionboard.data.table import plain_number, tidy

STRAY_MARKS = " .,;:\u200b\ufeff\0"


def _bare(label: str) -> str:
    return plain_number(tidy(label).rstrip(STRAY_MARKS)) or label


def label_key(label: str) -> str:
    """Normalise a label: `Benign.` is `benign`, `1.0` is `1`, `non_mass` is `non-mass`. Signs are kept."""
    return re.sub(r"(?<=[^\W\d_])[ _-]+(?=[^\W\d_])", " ", _bare(label).casefold())


def unify_labels(entries: Sequence[Entry]) -> None:
    """Give each class one of the spellings that it has: bare, lower case, else the commonest."""
    counts = Counter(entry.label for entry in entries if entry.label)
    best_first = sorted(counts, key=lambda n: (n != _bare(n), not n.islower(), -counts[n], n))
    spelling = {label_key(label): label for label in reversed(best_first)}
    for entry in entries:
        entry.label = spelling[label_key(entry.label)] if entry.label else None


def spell_as(entries: Iterable[Entry], classes: Sequence[str]) -> None:
    """Respell held-out cases' labels as a model's classes."""
    spelling = {label_key(name): name for name in classes}
    exact = {name.casefold() for name in classes}
    for entry in entries:
        if entry.label and entry.label.casefold() not in exact:
            entry.label = spelling.get(label_key(entry.label), entry.label)

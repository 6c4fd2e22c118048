"""Groups of exact and near duplicates. `matching` has the rule for one pair of pictures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.copies.hashes import hashes_of
from lesionboard.data.copies.matching import MOST_ALIGNED, Matcher
from lesionboard.data.copies.signatures import sketch_of
from lesionboard.data.groups import components, sharing

# Look-alikes can chain together without being copies. So a group larger than this must have an
# original: one picture that matches nearly all the others.
LARGEST_CHAIN = 10
NEARLY_ALL = 0.85
# The matches for one picture are capped, so among very many copies none matches nearly all.
CROWD = MOST_ALIGNED // 2


def picture_groups(cases: Sequence[Case]) -> np.ndarray:
    """A number for each case, shared by the cases that show the same or nearly the same picture."""
    same = components(len(cases), sharing(c.path if c.blank else c.digest for c in cases))
    distinct = np.unique(same)
    links = _links([cases[index].signature for index in distinct])
    groups = np.arange(len(cases))
    groups[distinct] = distinct[components(len(distinct), _without_chains(links))]
    return groups[same]


def _links(signatures: Sequence[str]) -> list[tuple[int, int]]:
    """The pairs that match in either direction, the most alike first."""
    matcher = Matcher(hashes_of(map(sketch_of, signatures)))
    found = [
        (-alike, one, other)
        for one, text in enumerate(signatures)
        for other, alike in matcher.matches(sketch_of(text), skip=one)
    ]
    return [(one, other) for _, one, other in sorted(found)]


def _without_chains(links: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Joins groups link by link, and leaves out the links that would make a long chain."""
    matched: dict[int, set[int]] = defaultdict(set)
    for one, other in links:
        matched[one].add(other)
        matched[other].add(one)
    group_of = {picture: {picture} for picture in matched}
    for one, other in links:
        if group_of[one] is group_of[other]:
            continue
        joined = group_of[one] | group_of[other]
        if (
            len(joined) <= LARGEST_CHAIN
            or all(len(matched[end]) >= CROWD for end in (one, other))
            or any(len(matched[each] & joined) >= NEARLY_ALL * (len(joined) - 1) for each in joined)
        ):
            group_of.update(dict.fromkeys(joined, joined))
            yield one, other

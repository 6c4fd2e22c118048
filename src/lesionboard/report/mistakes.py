"""Every case that the model got wrong, in every set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lesionboard.ensemble.records import Findings
from lesionboard.evaluation.titles import title
from lesionboard.report.tables import ReportTable, part_title

MOST_CONFUSIONS = 10


@dataclass
class Mistake:
    case: int  # its position among all cases
    part: str  # the set's title
    way: str
    label: str
    called: str
    share: float  # the probability that it gave the true class


def mistakes_of(findings: Findings) -> list[Mistake]:
    """By way and set, and within each the most confident first."""
    found = []
    for own in findings.ways.values() or [findings]:
        for part, a in own.assessments.items():
            where = part_title(part, a), title(own.way) if own.way else ""
            wrong = [
                Mistake(case, *where, own.classes[label], own.classes[called], shares[label])
                for case, label, called, shares in zip(
                    a.cases, a.labels, a.predicted, a.probabilities, strict=True
                )
                if label != called
            ]
            found += sorted(wrong, key=lambda mistake: mistake.share)
    return found


def galleries(mistakes: Sequence[Mistake]) -> dict[str, list[list[Mistake]]]:
    """By set, each case's mistakes: one, or one for each way."""
    sets: dict[str, dict[int, list[Mistake]]] = {}
    for mistake in mistakes:
        sets.setdefault(mistake.part, {}).setdefault(mistake.case, []).append(mistake)
    return {part: list(cases.values()) for part, cases in sets.items()}


def listed(mistakes: Sequence[Mistake], names: Sequence[str]) -> ReportTable:
    rows = [[m.part, m.way, names[m.case], m.label, m.called, m.share] for m in mistakes]
    header = ["", "way", "case", "label", "prediction", "probability of the label"]
    return ReportTable("mistakes", header, rows)


def confusions(mistakes: Sequence[Mistake]) -> ReportTable:
    """The commonest, in the headline's way."""
    counts = Counter((m.part, m.label, m.called) for m in mistakes if m.way == mistakes[0].way)
    rows = [[*key, count] for key, count in counts.most_common(MOST_CONFUSIONS)]
    return ReportTable("confusions", ["", "label", "prediction", "cases"], rows)

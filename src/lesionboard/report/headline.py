"""Which of a run's scores to cite, and why."""

from dataclasses import dataclass

from lesionboard.ensemble.records import Assessment, Findings
from lesionboard.evaluation.estimate import Estimate

FEWEST_TO_CITE = 10  # cases of each class; with more than two classes, on average


@dataclass
class Cited:
    part: str
    metric: str
    estimate: Estimate
    why: str


def class_counts(findings: Findings, assessment: Assessment) -> dict[str, int]:
    return dict(zip(findings.classes, map(sum, assessment.summary.confusion), strict=True))


def in_set(part: str, own: Assessment) -> str:
    if part == "oof":
        return "out of fold"
    return f"in the external set {own.title}" if own.title else f"in the {part} set"


def cited(findings: Findings) -> Cited:
    """The most independent set that is large enough. Its score takes no part in the choice."""
    sets, metric = findings.assessments, findings.headline

    def is_citable(part: str) -> bool:
        counts = list(class_counts(findings, sets[part]).values())
        usual = min(counts) if len(counts) == 2 else sum(counts) / len(counts)
        return metric in sets[part].summary.metrics and usual >= FEWEST_TO_CITE

    external = [part for part in sets if part.startswith("external") and is_citable(part)]
    if external:
        part = max(external, key=lambda part: sets[part].summary.cases)
        why = "These cases come from another source, and took no part in any fit or choice."
        why += " It is the largest external set: give the others too." * (len(external) > 1)
    elif "test" in sets and is_citable("test"):
        part = "test"
        why = "These cases took no part in any fit or choice of this run."
        if sets["oof"].summary.cases > sets[part].summary.cases:
            why += " The out-of-fold score rests on more cases, so give it too."
    else:
        part = "oof"
        lack = (
            "The held-out cases are too few to stand alone"
            if len(sets) > 1
            else "No set was held out"
        )
        why = f"{lack}. Out of fold, each case is scored by models that did not learn from it."
    return Cited(part, metric, sets[part].summary.metrics[metric], why)

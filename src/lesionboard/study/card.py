"""A version's model card."""

from collections.abc import Mapping

from lesionboard.bundle.manifest import Manifest
from lesionboard.evaluation.summary import Scores

INPUTS = {"none": "an image", "box": "an image, and a box or mask", "mask": "an image and a mask"}
SHOWN = ("auc", "accuracy", "sensitivity", "specificity")


def model_card(manifest: Manifest, scores: Mapping[str, Scores], notes: list[str]) -> str:
    decision = manifest.decision
    facts = [
        f"Classes: {', '.join(manifest.classes)}",
        f"Positive class: {manifest.positive_class or 'none named'}",
        f"Needs {INPUTS[manifest.needs]}",
        f"Ensemble: {manifest.combiner_name} over {', '.join(m.name for m in manifest.members)}",
        f"Prediction sets aim at {decision.coverage:.0%} coverage",
    ]
    if decision.threshold is not None:
        facts.append(
            f"Operating point: p({manifest.positive_class}) of {decision.threshold:.3f} or more, "
            f"for a sensitivity of {decision.target_sensitivity:.0%}"
        )
    table = [f"| set | cases | patients | {' | '.join(SHOWN)} |", "| --- " * (3 + len(SHOWN)) + "|"]
    for part, own in scores.items():
        cells = [part, own.cases, own.patients, *(own.metrics.get(name, "") for name in SHOWN)]
        table.append(f"| {' | '.join(map(str, cells))} |")
    purpose = "For research on images like its training images. Intervals are 95%."
    return "\n".join(
        [f"# {manifest.name}", "", purpose, "", *(f"- {f}." for f in facts + notes), "", *table, ""]
    )

"""A version's model card."""

from collections.abc import Mapping

from lesionboard.ensemble.records import Findings
from lesionboard.evaluation.summary import Scores
from lesionboard.evaluation.titles import OUT_OF_FOLD_CUT_OFF, shown_scores, title
from lesionboard.inference.manifest import Manifest, Way

INPUTS = {"none": "an image", "box": "an image, and a box or mask", "mask": "an image and a mask"}
SHOWN = ("auc", "sensitivity", "specificity", "accuracy", "most_probable_accuracy")


def inputs_needed(manifest: Manifest) -> str:
    needed = INPUTS[manifest.needs]
    if manifest.finder:
        needed = "an image alone, and takes a mask, box or click too"
    variables = ", ".join(manifest.variables)
    return needed + f". It reads these clinical variables where they are given: {variables}" * bool(
        variables
    )


def set_name(manifest: Manifest, part: str, way: Way) -> str:
    """A heading among the card's scores."""
    return f"{title(part)}, {title(way)}" if manifest.finder else title(part)


def model_card(manifest: Manifest, scores: Mapping[str, Scores], notes: list[str]) -> str:
    facts = [
        f"Classes: {', '.join(manifest.classes)}",
        f"Positive class: {manifest.positive_class or 'none named'}",
        f"Needs {inputs_needed(manifest)}",
        f"Prediction sets aim at {manifest.decision.coverage:.0%} coverage",
    ]
    for way in manifest.ways:
        own, lead = manifest.answering(way), f"{title(way).capitalize()}. " * bool(manifest.finder)
        facts += [
            f"{lead}Ensemble: {own.combiner_name} over {', '.join(m.name for m in own.members)}",
            f"{lead}{own.operating_point or 'The prediction is the most probable class'}",
        ]
        if own.examiner:
            point = own.lesion_operating_point
            cut_off = f", at a cut-off of {point.threshold:.3f}" if point else ""
            facts.append(f"{lead}An examination is answered {title(own.examiner.pooling)}{cut_off}")
    shown = shown_scores(SHOWN, scores.values(), manifest.operating_point)
    # A list, as MLflow's UI runs a table's cells together.
    lines = []
    for part, scored in scores.items():
        known = [
            f"- {title(name)}: {scored.metrics[name]}" for name in shown if name in scored.metrics
        ]
        lines += [f"**{part[:1].upper()}{part[1:]}**: {scored.counted}", "", *known, ""]
    purpose = "For research on images like its training images. Intervals are 95%."
    about = [f"# {manifest.name}", "", purpose, "", *(f"- {fact}." for fact in facts + notes)]
    return "\n".join([*about, "", "## Scores", "", *lines])


def study_card(manifest: Manifest, findings: Findings, notes: list[str]) -> str:
    assessed = [
        (part, way, assessment)
        for way, own in (findings.ways or {manifest.headline: findings}).items()
        for part, assessment in own.assessments.items()
    ]
    scores: dict[str, Scores] = {
        set_name(manifest, part, way): a.summary for part, way, a in assessed
    }
    scores |= {
        f"{set_name(manifest, part, way)}, with each lesion as a case": a.summary.per_lesion
        for part, way, a in assessed
        if a.summary.per_lesion
    }
    notes = notes + [OUT_OF_FOLD_CUT_OFF] * bool(findings.operating_point)
    notes += [f"The finder, {title(part)}: {a.finder}" for part, _, a in assessed if a.finder]
    return model_card(manifest, scores, notes) + scoring_caveat(manifest)


def scoring_caveat(manifest: Manifest) -> str:
    """For a bundle whose stored scores were not measured at its operating point."""
    if manifest.format >= 3 or not manifest.operating_point:
        return ""
    return (
        "\nThese scores' decisions are by the most probable class, while `prediction` follows the "
        "operating point: `lesionboard evaluate` scores that.\n"
    )

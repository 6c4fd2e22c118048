"""The report's sentences that depend on how the run went."""

from lesionboard.ensemble.records import BALANCED, Findings
from lesionboard.evaluation.significance import holm
from lesionboard.evaluation.summary import Scores
from lesionboard.evaluation.titles import title
from lesionboard.report.tables import part_title

SIGNIFICANT = 0.05


def verdict(findings: Findings) -> str | None:
    """Whether the ensemble beats its best member on every evaluation set, not just on one."""
    if findings.winner.members == [findings.members[0].name]:
        return None
    gains = {
        part_title(part, assessment): gain
        for part, assessment in findings.assessments.items()
        if (gain := assessment.gain.of(findings.headline))
    }
    corrected = holm([1.0 if gain.p is None else gain.p for gain in gains.values()])
    shown = [name for name, p in zip(gains, corrected, strict=True) if p < SIGNIFICANT]
    better, worse = ([n for n in shown if sign * gains[n].value > 0] for sign in (1, -1))
    member = f"the best single member, {findings.members[0].name}"
    if better and len(better) == len(gains):
        claim = f"It beats {member}, in every comparison"
    elif not shown:
        claim = f"It is not shown to beat {member}"
    else:
        counts = [f"better in {len(better)}"] * bool(better) + [f"worse in {len(worse)}"] * bool(
            worse
        )
        claim = f"Against {member}, it is shown to be {' and '.join(counts)} of {len(gains)} comparisons"
    details = [
        f"{name} {gain}" + ("" if gain.p is None else f", p {_p_value(p)}")
        for (name, gain), p in zip(gains.items(), corrected, strict=True)
    ]
    correction = ", with Holm's correction" * (len(gains) > 1)
    return (
        f"{claim}. The difference in {title(findings.headline)}{correction}: {'; '.join(details)}."
    )


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.0005 else f"= {p:.3f}"


def unit(scores: Scores) -> str:
    """The unit of analysis that the statistics treat as independent."""
    if not scores.patients:
        return "cases"
    return "patients, or cases where there is no id" if scores.unidentified else "patients"


def choice(findings: Findings) -> str:
    """How the model was chosen among the candidates."""
    settings = findings.settings
    affordable = [e for e in findings.ensembles if e.cost_ms <= (settings.latency_ms or e.cost_ms)]
    least = min(settings.min_size, max(len(ensemble.members) for ensemble in affordable))
    if any(ensemble.name == BALANCED for ensemble in affordable):
        return (
            "A vote of all members with fixed weights (an equal share for each kind of evidence, or "
            "else for each member) was kept unless another candidate's calibrated log loss was lower "
            "by three standard errors. Then the largest within one of the lowest was chosen."
        )
    conditions = [f"with at least {least} members"] * (least > 1)
    if settings.latency_ms:
        conditions.append(f"within {settings.latency_ms:g} ms")
    among = f"Among those {' and '.join(conditions)}, the" if conditions else "The"
    return (
        f"{among} cheapest within one standard error of the lowest calibrated log loss was chosen."
    )


def methods(findings: Findings, folds: int | None, refit: bool, simulated: bool) -> list[str]:
    """`folds` is None where the members were trained elsewhere."""
    scores, count = findings.assessments["oof"].summary, len(findings.members)
    members = f"{count} members" if count > 1 else "one member"
    if folds:
        by = "by patient" if scores.patients else "by image"
        lines = [
            f"The {'simulated ' * simulated}training data, {scores.counted}, was divided into {folds} "
            f"folds {by}, with near-duplicate images kept together. For each fold, {members} learnt "
            "from the other folds."
        ]
    else:
        lines = [f"The predictions of {members} were given for {scores.counted}."]
    if findings.way:
        lines.append(
            "The finder was fitted in the same folds. From the image alone, each held-out case was "
            "classified on the regions that its fold's finder marked."
        )
    if count > 1:
        combiners = ", ".join(findings.settings.combiners).replace("_", " ")
        lines += [
            f"Members were ranked by {title(findings.settings.rank_by)}, and "
            f"{len(findings.ensembles)} candidates (combiners: {combiners}) were compared on held-out folds.",
            choice(findings),
        ]
    lines += [
        "Probabilities were calibrated with a temperature and an offset for each class.",
        f"The out-of-fold score repeats {'the choice and ' * (count > 1)}the calibration without "
        "the cases that it scores.",
    ]
    if examiner := findings.examiner:
        lines.append(
            f"A lesion was answered {title(examiner.pooling)}. That way was chosen among "
            f"{len(examiner.log_losses)} and calibrated by nested cross-validation."
        )
    if findings.clinical:
        lines.append(
            f"The clinical variables ({', '.join(findings.clinical)}) were added to the images' log "
            "odds by a penalised additive model, fitted and tuned by nested cross-validation. A "
            "missing value added nothing."
        )
    if findings.operating_point:
        lines.append("The cut-off was set on the out-of-fold probabilities.")
    if folds:
        each = "each chosen member" if len(findings.winner.members) > 1 else "the member"
        how = f"refits {each} on all training cases" if refit else f"averages {each}'s fold models"
        lines.append(f"The final model {how}.")
    if held_out := sorted(
        {"test" if p == "test" else "external" for p in findings.assessments if p != "oof"}
    ):
        lines.append(
            f"The {' and '.join(held_out)} cases took no part in any fit or choice of this run."
        )
    lines.append(
        f"Intervals are 95%, and count independent {unit(scores)}: Wilson's or Clopper and "
        "Pearson's for shares, Newcombe's for AUC, Zou and Donner's for means over classes, the "
        "sandwich estimator's for calibration slope and intercept, and the bootstrap's for losses."
    )
    if count > 1:
        lines.append(
            "Accuracies were compared with an exact sign-flip test, and AUCs with a paired bootstrap."
        )
    return lines

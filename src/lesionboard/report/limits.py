"""What a run's own results say against trusting it."""

from collections.abc import Iterator

from lesionboard.data.audit import Audit
from lesionboard.ensemble.records import Assessment, Findings
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.titles import title
from lesionboard.report.headline import cited, class_counts, in_set

FEW = 30  # cases of a class
NOTABLE = 0.03  # a smaller gap in a score is not worth a line
WEAK_GAP = 0.1  # of a subgroup, below the whole set
WEAK_SENSITIVITY = 0.5
OFF_INTERCEPT = 0.4  # in log odds, which makes the odds wrong by half


def limits(findings: Findings, audit: Audit | None, simulated: bool) -> list[str]:
    """The gravest first."""
    best = cited(findings)
    own = findings.assessments[best.part]
    lines = ["The data is simulated, so these scores say nothing about patients."] * simulated
    if best.metric == "auc" and best.estimate.low is not None and best.estimate.low <= 0.5:
        lines.append("The AUC's interval includes 0.5: the model is not shown to beat chance.")
    if findings.assessments["oof"].summary.unidentified:
        lines.append(
            "Cases lack patient ids, so one person's images may lie on both sides of a split and "
            "flatter the scores."
        )
    return [
        *lines,
        *_shortcuts(findings, audit),
        *_few_cases(findings, own, in_set(best.part, own)),
        *_elsewhere(findings),
        *_missed_target(findings),
        *_miscalibrated(findings),
        *_weak_classes(own, in_set(best.part, own)),
        *_weak_subgroup(findings),
        *_without_regions(findings, best.part),
        *_leaks(findings),
    ]


def _is_below(estimate: Estimate | None, value: float) -> bool:
    return estimate is not None and estimate.high is not None and estimate.high < value


def _shortcuts(findings: Findings, audit: Audit | None) -> Iterator[str]:
    summary = findings.assessments["oof"].summary
    problems = audit.problems if audit else []
    warnings = [f"{problem.message}." for problem in problems if problem.kind == "shortcut"]
    for name, within in list(summary.auc_within.items())[:1]:
        overall = summary.metrics["auc"].value
        if overall - within.value >= NOTABLE or warnings:
            yield (
                f"The {name} alone predicts the class. Among cases that share it, the out-of-fold "
                f"AUC is {within}, against {overall:.3f} overall."
            )
    if not summary.auc_within:
        yield from warnings


def _few_cases(findings: Findings, own: Assessment, where: str) -> Iterator[str]:
    few = {name: count for name, count in class_counts(findings, own).items() if count < FEW}
    if len(few) > 2:
        yield f"{len(few)} classes have fewer than {FEW} cases {where}, so their own scores are rough."
    elif few:
        counts = " and ".join(f"{count} {name}" for name, count in few.items())
        yield f"There are only {counts} case(s) {where}, so the intervals are wide."
    elif own.summary.patients < 2 * FEW and not own.summary.unidentified:
        yield f"The cases {where} come from only {own.summary.patients} patients, so the intervals are wide."


def _elsewhere(findings: Findings) -> Iterator[str]:
    every = [findings, *findings.ways.values()]
    if not any(part.startswith("external") for own in every for part in own.assessments):
        yield "No external set was scored, so it is not known how the model does at another hospital."
    metric = findings.headline
    usual = findings.assessments["oof"].summary.metrics[metric].value
    for part, own in findings.assessments.items():
        if _is_below(score := own.summary.metrics.get(metric), usual):
            yield f"The {title(metric)} falls to {score} {in_set(part, own)}, from {usual:.3f} out of fold."


def _missed_target(findings: Findings) -> Iterator[str]:
    if not (point := findings.operating_point):
        return
    if point.shortfall:
        yield f"{point.shortfall}."
    for part, own in findings.assessments.items():
        found = own.summary.metrics.get("sensitivity")
        if found and _is_below(found, point.target_sensitivity):
            yield (
                f"The cut-off finds {found.value:.0%} of {point.positive_class} cases {in_set(part, own)}, "
                f"short of its aim of {point.target_sensitivity:.0%}."
            )


def _miscalibrated(findings: Findings) -> Iterator[str]:
    """For the positive class, or else the one that is furthest off. Among many small classes, one
    always is by chance.
    """
    for part, own in findings.assessments.items():
        sizeable = [name for name, count in class_counts(findings, own).items() if count >= FEW]
        judged = [own.summary.positive_class] if own.summary.positive_class else sizeable
        faults = [
            (*fault, name)
            for name, scores in own.summary.per_class.items()
            if part != "oof" and name in judged
            for fault in _calibration_faults(scores)
        ]
        if faults:
            _, fault, name = max(faults)
            yield f"The probabilities of {name} are {fault} {in_set(part, own)}: recalibrate there."


def _calibration_faults(scores: dict[str, Estimate]) -> Iterator[tuple[float, str]]:
    """Those that the intervals bear out, each with its size."""
    shift, slope = scores.get("calibration_intercept"), scores.get("calibration_slope")
    if shift and abs(shift.value) > OFF_INTERCEPT and (shift.low or 0) * (shift.high or 0) > 0:
        side = "low" if shift.value > 0 else "high"
        yield abs(shift.value), f"too {side} (intercept {shift.value:.2f})"
    if slope and _is_below(slope, 1):
        yield 1 - slope.value, f"too extreme (slope {slope.value:.2f})"


def _weak_classes(own: Assessment, where: str) -> Iterator[str]:
    found = {
        n: s["sensitivity"].value for n, s in own.summary.per_class.items() if "sensitivity" in s
    }
    if weak := sorted((n for n in found if found[n] < WEAK_SENSITIVITY), key=found.__getitem__):
        others = f", and under half of {len(weak) - 1} other class(es)" * (len(weak) > 1)
        yield f"Only {found[weak[0]]:.0%} of {weak[0]} cases are recognised {where}{others}."


def _weak_subgroup(findings: Findings) -> Iterator[str]:
    metric, gaps, compared = findings.headline, [], 0
    for part, own in findings.assessments.items():
        for column, levels in own.summary.subgroups.items():
            for level, scores in levels.items():
                if not (score := scores.metrics.get(metric)):
                    continue
                compared, overall = compared + 1, own.summary.metrics[metric].value
                if _is_below(score, overall) and overall - score.value >= WEAK_GAP:
                    found = f"Where {column} is {level}, the {title(metric)} is {score} {in_set(part, own)}"
                    gaps.append((overall - score.value, f"{found}, against {overall:.3f} overall"))
    if gaps:
        yield f"{max(gaps)[1]}. It is the weakest of {compared} subgroups, which may be chance."


def _without_regions(findings: Findings, part: str) -> Iterator[str]:
    if findings.way != "given" or not findings.other_way:
        return
    other, metric = findings.other_way.assessments.get(part), findings.headline
    if other and (alone := other.summary.metrics.get(metric)):
        yield f"The score to cite needs an expert's region. From the image alone, it is {alone}."


def _leaks(findings: Findings) -> Iterator[str]:
    for part, own in findings.assessments.items():
        if own.with_leaks:
            count = own.with_leaks.cases - own.summary.cases
            yield (
                f"{count} case(s) {in_set(part, own)} share a patient or a picture with training, and "
                "are left out of its scores."
            )

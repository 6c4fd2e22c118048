"""What the commands print."""

import json
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json
from rich.console import Console
from rich.table import Table

from lesionboard.evaluation.titles import OUT_OF_FOLD_CUT_OFF, shown_scores, title

if TYPE_CHECKING:
    from lesionboard.data.audit import Audit
    from lesionboard.ensemble.records import Findings
    from lesionboard.evaluation.summary import Scores, Summary
    from lesionboard.inference.decision import OperatingPoint
    from lesionboard.inference.drift import Drift
    from lesionboard.lifecycle.distillation import Distillation
    from lesionboard.lifecycle.reproduction import Reproduction
    from lesionboard.lifecycle.scoring import Evaluation
    from lesionboard.tracking.registry import Version

SHOWN = (
    *("auc", "sensitivity", "specificity", "accuracy", "balanced_accuracy"),
    *("most_probable_accuracy", "log_loss"),
)


def as_json(value: Any) -> None:
    print(to_json(value, indent=1).decode())


def _table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


def _command(*words: Any) -> str:
    program = sys.argv[0] if Path(sys.argv[0]).name.startswith("lesionboard") else "lesionboard"
    return shlex.join([program, *map(str, words)])


def _scores(
    parts: Mapping[str, Scores],
    positive: str | None,
    point: OperatingPoint | None,
    unit: str = "cases",
) -> None:
    rows = [["", *(part.counted.replace("cases", unit) for part in parts.values())]]
    reasons = set()
    for name in shown_scores(SHOWN, parts.values(), point):
        label = f"{name} ({positive})" if name in ("sensitivity", "specificity") else title(name)
        estimates = [part.metrics.get(name) for part in parts.values()]
        reasons |= {e.no_interval for e in estimates if e and e.no_interval}
        cells = (f"{e.value:.3f} *" if e and e.no_interval else str(e or "") for e in estimates)
        rows.append([label, *cells])
    _table(["with 95% intervals", *parts], rows)
    for reason in sorted(reasons):
        print(f"* No interval: {reason}.")
    if point:
        print(f"{point}.")


def _comparisons(summary: Summary, score: str, lead: str = "") -> None:
    for name, estimate in summary.auc_within.items():
        print(f"{lead}AUC among cases with the same {name}: {estimate}.")
    for unit, rivals in summary.rivals.items():
        for name, rival in rivals.items():
            if gain := rival.gain.of(score):
                print(
                    f"{lead}{unit}: {title(score)} {rival.metrics[score].value:.3f} for "
                    f"{title(name)}; the model adds {gain}."
                )
    for name, reader in summary.readers.items():
        for measure, own in reader.scores.items():
            print(
                f"{lead}{reader.compared} {reader.unit} read: {title(measure)} {own.reader.value:.3f} for "
                f"{name}, {own.model.value:.3f} for the model, and {own.together.value:.3f} together."
            )


def created(study: Path, copied: bool) -> None:
    if copied:
        print(f"The data is copied into {study / 'data'}, and `dvc push` would upload it.")
    print(f"Created {study}. Next: {_command('run', study)}")


def scores(findings: Findings, report: Path) -> None:
    for own in findings.ways.values() or [findings]:
        way = f", {title(own.way)}" if own.way else ""
        print(f"\nChosen{way}: {own.chosen} ({', '.join(own.winner.members)})")
        parts: dict[str, Scores] = {}
        finder = []
        for part, assessment in own.assessments.items():
            name = assessment.title or title(part)
            parts[name] = assessment.summary
            if assessment.with_leaks:
                parts[f"{name}, with leaks"] = assessment.with_leaks
            finder += [f"The finder, {name}: {assessment.finder}."] * bool(assessment.finder)
        _scores(parts, own.assessments["oof"].summary.positive_class, own.operating_point)
        for line in finder:
            print(line)
        summaries = {a.title or title(part): a.summary for part, a in own.assessments.items()}
        if lesions := {name: s.per_lesion for name, s in summaries.items() if s.per_lesion}:
            print(f"By lesion, {title(own.examiner.pooling if own.examiner else 'mean')}:")
            point = own.examiner.operating_point if own.examiner else own.operating_point
            _scores(lesions, own.assessments["oof"].summary.positive_class, point, "lesions")
        for name, summary in summaries.items():
            _comparisons(summary, own.headline, f"{name[:1].upper()}{name[1:]}, ")
    if findings.operating_point:
        print(f"{OUT_OF_FOLD_CUT_OFF}.")
    for part, assessment in findings.assessments.items():
        if values := findings.spread().get(f"{part}_{findings.headline}"):
            print(
                f"Over {len(values)} repeats, {title(findings.headline)}, {assessment.title or title(part)}: "
                f"mean {mean(values):.3f}, standard deviation {stdev(values):.3f}, "
                f"{min(values):.3f} to {max(values):.3f}."
            )
    print(f"\nReport: {report}")


def finished(findings: Findings, study: Path) -> None:
    scores(findings, study / "outputs" / "report" / "report.html")
    print(f"Runs:   {_command('ui', study)}\nServe:  {_command('serve', study)}")


def evaluation(found: Evaluation) -> None:
    for own in filter(None, (found, found.other_way)):
        if own.way:
            print(f"\n{title(own.way).capitalize()}:")
        parts = {"cases": own, "lesions": own.per_lesion, "patients": own.per_patient}
        parts["with training cases"] = own.with_training_cases
        present = {name: each for name, each in parts.items() if each}
        _scores(present, own.positive_class, own.operating_point)
        if own.per_lesion and own.lesion_operating_point:
            print(f"A lesion's cut-off is {own.lesion_operating_point.threshold:.3f}.")
        _comparisons(own, "auc" if len(own.per_class) == 2 else "most_probable_accuracy")
    if found.finder:
        print(f"The finder: {found.finder}.")
    for reason, count in found.left_out.items():
        print(f"Left out: {count} case(s) {reason}.")
    print(*found.notes, sep="\n")


def audit(found: Audit) -> None:
    print(
        f"{found.cases} cases, "
        + (f"{found.patients} patients" if found.patients else "no patient ids")
    )
    rows = (
        [name, count, found.patients_by_class.get(name, "")]
        for name, count in found.classes.items()
    )
    _table(["class", "cases", "patients"], rows)
    if found.sites:
        _table(["site", "cases"], found.sites.items())
    for group in found.duplicate_groups:
        print(f"Duplicates: {', '.join(group)}")
    print(
        *(f"Problem: {problem.message}." for problem in found.problems)
        if found.problems
        else ["No problems."],
        sep="\n",
    )


def versions(found: list[Version]) -> None:
    measured = [json.loads(version.tags.get("scores", "{}")) for version in found]
    names = list(dict.fromkeys(name for each in measured for name in each))
    rows = (
        [
            v.version,
            ", ".join(v.aliases),
            *(own.get(n, "") for n in names),
            v.tags.get("data_hash", ""),
            v.tags.get("latency_ms", ""),
        ]
        for v, own in zip(found, measured, strict=True)
    )
    _table(["version", "aliases", *names, "data hash", "latency, ms"], rows)


def reproduction(found: Reproduction) -> None:
    verdict = "identical" if found.identical else "NOT identical"
    print(f"Rebuilt version {found.version} from commit {found.commit}: the bundle is {verdict}.")
    for difference in found.differences:
        print(f"Changed since: {difference}.")


def distillation(found: Distillation) -> None:
    print(f"Registered as version {found.version}, the student of version {found.teacher}.")
    print(
        f"It takes {found.megabytes:.0f} MB, and {found.latency_ms:.0f} ms a case where its teacher "
        f"takes {found.teacher_latency_ms:.0f}."
    )
    rows = [
        [g.cases, g.score, f"{g.teacher:.3f}", f"{g.student:.3f}", g.change] for g in found.gaps
    ]
    if rows:
        _table(["cases that neither saw", "", "teacher", "student", "change"], rows)


def freed(sizes: dict[str, int]) -> None:
    print(f"Freed {sum(sizes.values()) / 1e6:,.1f} MB.")
    for what, size in sizes.items():
        if size:
            print(f"  {size / 1e6:,.1f} MB of {what}")


def drift(found: Drift) -> None:
    def listed(values: dict[str, float]) -> str:
        return ", ".join(f"{name} {value:.2f}" for name, value in values.items())

    rows = (
        [
            name.replace("_", " "),
            "yes" if a.moved else "no",
            f"{a.p:.4f}",
            a.shift,
            listed(a.training),
            listed(a.batch),
        ]
        for name, a in found.aspects.items()
    )
    _table(["", "moved", "p", "shift", "training", "this batch"], rows)
    verdict = "have drifted" if found.drifted else "show no drift"
    print(f"These {found.cases} cases {verdict} from the training cases.")

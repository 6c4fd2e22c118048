"""A new version: one small network that has learnt from the study's ensemble."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lesionboard.ensemble.records import Assessment, Findings
from lesionboard.errors import ModelError
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.significance import compare
from lesionboard.inference.manifest import Way, bundle_hash
from lesionboard.inference.model import Model
from lesionboard.lifecycle.assembly import assemble
from lesionboard.lifecycle.assessment import assessed, latency_ms
from lesionboard.lifecycle.model_card import set_name, study_card
from lesionboard.lifecycle.precision import in_fastest_precision
from lesionboard.lifecycle.register import offer, summary_tags
from lesionboard.lifecycle.teaching import Distilled
from lesionboard.spec import fingerprint
from lesionboard.study.locking import sole_use
from lesionboard.study.outputs import Study
from lesionboard.tracking.registry import Registry, Version
from lesionboard.tracking.sketch import TEST_SKETCH

SAME_DATA_TAGS = ("data_hash", "test_hash", TEST_SKETCH)


@dataclass
class Gap:
    """On cases that neither was trained on."""

    cases: str
    score: str
    teacher: float
    student: float
    change: Estimate


@dataclass
class Distillation:
    version: str
    teacher: str  # its version
    megabytes: float
    latency_ms: float  # from the image alone, where there is a finder
    teacher_latency_ms: float
    gaps: list[Gap]


def distil(registry: Registry, study: Study, backbone: str | None) -> Distillation:
    """The teacher is the last run's ensemble, since the study holds its cases and folds."""
    with sole_use(study.root), tempfile.TemporaryDirectory(dir=study.cache) as scratch:
        taught = study.read("findings.json", Findings)
        base, teacher = _teachers_version(registry, study, taught), Model(study.bundle)
        own = Distilled(study, teacher, backbone, Path(scratch))
        chosen = assemble(own)[1]
        in_fastest_precision(own)
        student = Model(own.bundle)
        findings = assessed(own, student, chosen)
        way: Way = "alone" if student.manifest.finder else "given"
        times = [latency_ms(study, model, way) for model in (student, teacher)]
        gaps = _gaps(study, student, findings, taught)
        notes = [
            f"Distils version {base.version} into {own.plan.members['student'].describe()}",
            *(
                f"Beside it, {name} learns from the labels: {member.describe()}"
                for name, member in own.plan.members.items()
                if name != "student"
            ),
            *(f"Against it, {gap.cases}: {gap.score} changes by {gap.change}" for gap in gaps),
        ]
        tags = {key: base.tags[key] for key in SAME_DATA_TAGS if key in base.tags}
        version = offer(
            registry,
            own.bundle,
            "distillation",
            about=f"Distils version {base.version} into one small network.",
            card=study_card(student.manifest, findings, notes),
            tags=tags | {"distils": base.version},
            metrics=findings.metrics(),
            summary=summary_tags(findings.metrics(), findings.latency_ms),
        )
        size = sum(file.stat().st_size for file in own.bundle.rglob("*.*")) / 1e6
    return Distillation(version, base.version, size, times[0], times[1], gaps)


def _teachers_version(registry: Registry, study: Study, findings: Findings) -> Version:
    held = (v for v in registry.versions() if v.tags.get("bundle") == bundle_hash(study.bundle))
    if findings.cases_hash != fingerprint(study.cases) or not (version := next(held, None)):
        raise ModelError(
            f"The last run of {study.root} is unfinished, or from an earlier release: "
            "use lesionboard run first"
        )
    return version


def _gaps(study: Study, student: Model, learnt: Findings, taught: Findings) -> list[Gap]:
    every = study.cases.internal + study.cases.external
    score = "AUC" if learnt.headline == "auc" else "accuracy"

    def gap(name: str, ours: Assessment, theirs: Assessment) -> Gap:
        cohort = Cohort.of([every[index] for index in ours.cases], student.classes, None)
        found = compare(cohort, np.array(ours.probabilities), np.array(theirs.probabilities))
        change = found.auc if score == "AUC" else found.accuracy
        assert change is not None
        value = ours.summary.metrics[learnt.headline].value
        return Gap(name, score, value - change.value, value, change)

    teachers = taught.ways or {"given": taught}
    return [
        gap(set_name(student.manifest, part, way), ours, theirs)
        for way, own in (learnt.ways or {student.manifest.headline: learnt}).items()
        for part, ours in own.assessments.items()
        if part != "oof"
        and learnt.headline in ours.summary.metrics
        and (theirs := teachers[way].assessments[part]).cases == ours.cases
    ]

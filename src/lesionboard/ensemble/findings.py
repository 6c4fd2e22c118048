"""What an ensemble study found: the input of the report and of the run log."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.pruning import rank_members
from lesionboard.ensemble.records import BEST_MEMBER, Assessment, EnsembleRecord, Findings, Record
from lesionboard.ensemble.selection import Selection
from lesionboard.ensemble.settings import Ensembling
from lesionboard.ensemble.thresholds import cross_fitted, operating_point
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.held_out import HeldOutScores
from lesionboard.evaluation.levels import Levels
from lesionboard.evaluation.metrics import scores
from lesionboard.evaluation.significance import agreement, holm, mcnemar, sign_flip
from lesionboard.evaluation.summary import summarise


def _scored(
    cohort: Cohort,
    decided: Callable[[np.ndarray], Cohort],
    models: dict[str, np.ndarray],
    reference: np.ndarray,
    exempt: str,
) -> dict[str, dict[str, Any]]:
    """Each model's scores, and its tests against the reference, corrected for multiple comparisons."""
    fields: dict[str, dict[str, Any]] = {
        name: {
            "name": name,
            "scores": scores(cohort.labels, p, decided(p).decide(p), cohort.positive_index),
        }
        for name, p in models.items()
    }
    right = {n: p.argmax(axis=1) == cohort.labels for n, p in models.items() if n != exempt}
    baseline = reference.argmax(axis=1) == cohort.labels
    tests = {
        "p": [sign_flip(hits, baseline, cohort.patients) for hits in right.values()],
        "mcnemar_p": [mcnemar(hits, baseline) for hits in right.values()],
    }
    for key, values in tests.items():
        for name, raw, corrected in zip(right, values, holm(values), strict=True):
            fields[name] |= {key: raw, f"{key}_holm": corrected}
    return fields


def findings_of(
    selection: Selection,
    pool: Pool,
    cohort: Cohort,
    settings: Ensembling,
    target_sensitivity: float | None,
    levels: Levels | None = None,
) -> Findings:
    """`levels` are the final out-of-fold answers, where more follows the ensemble."""

    def decided(probabilities: np.ndarray) -> Cohort:
        return cross_fitted(cohort, probabilities, selection.blocks, target_sensitivity)

    ranked = rank_members(pool.probabilities, cohort.labels, settings.rank_by)
    best = pool.probabilities[:, ranked[0]]
    own = {pool.names[member]: pool.probabilities[:, member] for member in ranked}
    members = _scored(cohort, decided, own, best, pool.names[ranked[0]])
    ensembles = []
    for name, fields in _scored(cohort, decided, selection.cross_fitted, best, BEST_MEMBER).items():
        candidate, standing = selection.candidates[name], selection.standings[name]
        weights = candidate.combiner.weights_
        diagnostics = candidate.combiner.diagnostics(pool.probabilities[:, candidate.members])
        ensembles.append(
            EnsembleRecord(
                **fields,
                cost_ms=pool.cost(candidate.members),
                combiner=candidate.combiner_name,
                pruning=candidate.pruning,
                members=[pool.names[member] for member in candidate.members],
                weights=None if weights is None else weights.tolist(),
                trials=candidate.combiner.trials_,
                steps=[(pool.names[member], loss) for member, loss in candidate.steps],
                calibrated_loss=standing.loss,
                loss_error=standing.error,
                diagnostics={key: float(values.mean()) for key, values in diagnostics.items()},
            )
        )
    final = levels.cases.probabilities if levels else selection.nested
    nested, nested_best = ((decided(p), p) for p in (final, selection.nested_best_member))
    scored = HeldOutScores(
        summary=summarise(*nested, levels),
        answers=levels.columns(cohort.classes, cohort.positive_index) if levels else {},
    )
    best_point = operating_point(cohort, selection.nested_best_member, target_sensitivity)
    return Findings(
        classes=list(cohort.classes),
        settings=settings,
        members=[Record(**members[pool.names[m]], cost_ms=pool.cost([m])) for m in ranked],
        ensembles=ensembles,
        chosen=selection.chosen,
        agreement=agreement(pool.probabilities[:, ranked]),
        assessments={"oof": Assessment.of(scored, nested, nested_best, None, selection.nested)},
        operating_point=operating_point(cohort, final, target_sensitivity),
        best_member_threshold=best_point.threshold if best_point else None,
    )

"""The AUC within one scanner, site or image size, which reading that scanner cannot raise."""

from itertools import chain

import numpy as np

from lesionboard.data.groups import members_of
from lesionboard.data.shortcuts import telling
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.intervals import RESAMPLES, patient_weights
from lesionboard.evaluation.metrics import one_against_rest_auc

ERRORS = 1  # lower than the audit's bar, since a test set is small and a needless score is harmless


def within_strata(cohort: Cohort, probabilities: np.ndarray) -> dict[str, Estimate]:
    """For each shortcut of these cases that has a stratum with two classes, strongest first."""
    scores, labels = {}, cohort.labels
    for name, levels in telling(cohort.strata, labels, cohort.patients, ERRORS).items():
        mixed = [rows for rows in members_of(levels) if np.ptp(labels[rows])]
        if mixed:
            blocks = chain([np.ones((1, len(labels)))], patient_weights(cohort.patients, RESAMPLES))
            value, *drawn = (stratified_auc(labels, probabilities, mixed, w) for w in blocks)
            people = cohort.subset(np.concatenate(mixed)).rarest_class_patients
            scores[name] = Estimate.resampled(float(value[0]), np.concatenate(drawn), people)
    return scores


def stratified_auc(
    labels: np.ndarray, probabilities: np.ndarray, strata: list[np.ndarray], weights: np.ndarray
) -> np.ndarray:
    """Over the pairs that share a stratum, as a mean over classes, for each row of `weights`."""
    right, pairs = np.zeros((2, probabilities.shape[1], len(weights)))
    for rows in strata:
        own = weights[:, rows]
        for label in np.unique(labels[rows]):
            positive = labels[rows] == label
            count = own[:, positive].sum(axis=1) * own[:, ~positive].sum(axis=1)
            auc = one_against_rest_auc(positive, probabilities[rows, label], own)
            right[label] += np.nan_to_num(auc) * count
            pairs[label] += count
    with np.errstate(invalid="ignore"):
        return (right / np.maximum(pairs, 1)).sum(axis=0) / (pairs > 0).sum(axis=0)

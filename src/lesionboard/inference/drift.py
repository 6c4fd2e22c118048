"""Whether a batch of cases has moved away from the training cases. It needs no labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from lesionboard.data.case import Box, Scan
from lesionboard.errors import DataError, ModelError
from lesionboard.inference.answers import Prediction
from lesionboard.inference.decision import decide
from lesionboard.inference.manifest import Way
from lesionboard.inference.model import Model
from lesionboard.inference.novelty import appearance
from lesionboard.spec import Spec

FEWEST_CASES = 20
DRAWS = 1999
LEVEL = 0.01  # of false alarms, shared among the aspects
LEAST_SHIFT = 0.3  # standard deviations: a large batch makes any shift significant
SHRINKAGE = 0.3


class Observation(NamedTuple):
    """All that is kept of a case."""

    look: np.ndarray
    size: float
    probabilities: list[float]
    way: Way


class Aspect(Spec):
    moved: bool
    p: float
    shift: float  # of its most changed feature, in the training cases' standard deviations
    training: dict[str, float]
    batch: dict[str, float]


class Drift(Spec):
    drifted: bool
    moved: list[str]
    cases: int
    way: Way
    aspects: dict[str, Aspect]

    def metrics(self) -> dict[str, float]:
        flat = {"drifted": float(self.drifted), "drift_cases": float(self.cases)}
        for name, aspect in self.aspects.items():
            flat |= {f"drift_{name}_p": aspect.p, f"drift_{name}_shift": aspect.shift}
        return flat


def region_size(box: Box | None, scan: Scan) -> float:
    """The box's side as a share of the image's; 0 for none."""
    return float(np.sqrt(box.width * box.height / np.prod(scan.pixels.shape[:2]))) if box else 0.0


def observe(scan: Scan, prediction: Prediction) -> Observation:
    """`scan` is the frame that was classified."""
    way: Way = "given" if prediction.region == "given" else "alone"
    shares = prediction.evidence.probabilities.tolist()
    return Observation(appearance(scan), region_size(prediction.box, scan), shares, way)


def reference_bytes(
    looks: np.ndarray, patients: np.ndarray, ways: dict[Way, tuple[np.ndarray, np.ndarray]]
) -> bytes:
    """For each way, the cases' region sizes and their out-of-fold probabilities before calibration."""
    arrays = {"looks": looks, "patients": patients}
    for way, (sizes, combined) in ways.items():
        arrays |= {f"{way}_sizes": sizes, f"{way}_combined": combined}
    return safetensors.numpy.save(
        {k: np.ascontiguousarray(v, np.float32) for k, v in arrays.items()}
    )


class DriftTest:
    def __init__(self, model: Model) -> None:
        if model.manifest.reference is None:
            raise ModelError(
                "This model is from an earlier release, and holds no summary of its training cases: "
                "run its study again"
            )
        self.model = model
        self._stored = safetensors.numpy.load(model.engine.blobs.get(model.manifest.reference))
        self._patients = self._stored["patients"].astype(int)

    def __call__(self, batch: Sequence[Observation]) -> Drift:
        if len(batch) < FEWEST_CASES:
            raise DataError(
                f"Drift needs at least {FEWEST_CASES} cases, and there are {len(batch)}: add more"
            )
        manifest, stored = self.model.manifest, self._stored
        mostly_alone = np.mean([each.way == "alone" for each in batch]) > 0.5
        way: Way = "alone" if mostly_alone and manifest.alone else "given"
        calibration = self.model.engine.step(manifest.answering(way).decision.calibration)
        looks, sizes, shares, _ = map(np.array, zip(*batch, strict=True))
        theirs = self._aspects(
            way, stored["looks"], stored[f"{way}_sizes"], calibration(stored[f"{way}_combined"])
        )
        ours, draws, aspects = self._aspects(way, looks, sizes, shares), self._draws(len(batch)), {}
        for name, (features, summary) in theirs.items():
            p, shift = _compare(features, ours[name][0], self._patients, draws)
            moved = p <= LEVEL / len(theirs) and shift >= LEAST_SHIFT
            aspects[name] = Aspect(
                moved=moved, p=p, shift=shift, training=summary, batch=ours[name][1]
            )
        names = [name for name, aspect in aspects.items() if aspect.moved]
        return Drift(drifted=bool(names), moved=names, cases=len(batch), way=way, aspects=aspects)

    def _aspects(
        self, way: Way, looks: np.ndarray, sizes: np.ndarray, shares: np.ndarray
    ) -> dict[str, tuple[np.ndarray, dict[str, float]]]:
        """Each aspect's features, as (cases, features), and a summary to show."""
        manifest = self.model.manifest.answering(way)
        classes, positive = manifest.classes, manifest.positive_class
        predicted = decide(
            shares, classes.index(positive) if positive else None, manifest.decision.threshold
        )
        mix = np.eye(len(classes))[predicted]

        def by_class(values: np.ndarray) -> dict[str, float]:
            return dict(zip(classes, values.mean(axis=0).round(3).tolist(), strict=True))

        size = sizes[:, None], {"median": round(float(np.median(sizes)), 3)}
        return {
            "appearance": (looks, {}),
            **({"region_size": size} if manifest.finder or manifest.needs != "none" else {}),
            # In tenths, or ranks would make much of 0.999 against 0.9999.
            "scores": (np.column_stack([shares, shares.max(axis=1)]).round(1), by_class(shares)),
            "class_mix": (mix, by_class(mix)),
        }

    @cached_property
    def _orders(self) -> np.ndarray:
        patients = np.tile(np.arange(self._patients.max() + 1), (DRAWS, 1))
        return np.random.default_rng(0).permuted(patients, axis=1)

    def _draws(self, cases: int) -> np.ndarray:
        """Which patients make up each of many batches like this one, as (draws, patients).

        Whole patients are drawn, since a real batch holds several images of each too.
        """
        counts = np.bincount(self._patients)[self._orders]
        taken = counts.cumsum(axis=1) - counts < min(cases, len(self._patients) // 2)
        taken[:, -1] = False
        draws = np.zeros(taken.shape)
        np.put_along_axis(draws, self._orders, taken, axis=1)
        return draws


def _compare(
    training: np.ndarray, batch: np.ndarray, patients: np.ndarray, draws: np.ndarray
) -> tuple[float, float]:
    """Hotelling's statistic on ranks, against that of batches drawn from the training patients."""
    ordered = np.sort(training.astype(np.float32), axis=0)

    def ranked(values: np.ndarray) -> np.ndarray:
        pairs = zip(ordered.T, values.astype(np.float32).T, strict=True)
        ranks = [known.searchsorted(new) + known.searchsorted(new, "right") for known, new in pairs]
        return np.column_stack(ranks) / (2 * len(ordered)) - 0.5

    training, batch = ranked(training), ranked(batch)
    spread = training.std(axis=0) + 0.01
    training, moved = training / spread, batch.mean(axis=0) / spread
    count, identity = len(training), np.eye(len(spread))
    weight = np.linalg.inv((1 - SHRINKAGE) * training.T @ training / count + SHRINKAGE * identity)
    observed = moved @ weight @ moved / (1 / len(batch) + 1 / count)
    totals = np.zeros((draws.shape[1], len(spread)))
    np.add.at(totals, patients, training)
    sums, sizes = draws @ totals, draws @ np.bincount(patients)
    # The features sum to zero, so a batch's mean less the rest's is its sum times this factor.
    by_chance = ((sums @ weight) * sums).sum(axis=1) * (1 / sizes + 1 / (count - sizes))
    p = (1 + (by_chance >= observed).sum()) / (1 + len(draws))
    return float(p), round(float(np.abs(moved).max()), 2)

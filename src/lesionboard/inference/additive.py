"""An additive model: each variable adds its own log odds to those that came before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from lesionboard.data.clinical import Kind, Value
from lesionboard.inference.steps.operations import log, softmax
from lesionboard.spec import Spec


@dataclass
class Terms:
    """An additive model's input. Each array has a row for each case."""

    start: np.ndarray  # log-probabilities
    # From 0 to 1: how much there is to add. With nothing, the answer is the one that came in.
    share: np.ndarray
    values: dict[str, np.ndarray]  # numbers with NaN for missing, or categories with ""
    shifts: dict[str, np.ndarray] = field(default_factory=dict)  # log odds that get one weight each

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        rows: Sequence[Mapping[str, Value]],
        kinds: Mapping[str, Kind],
    ) -> Self:
        values = {
            name: np.array([row.get(name, np.nan if kind == "number" else "") for row in rows])
            for name, kind in kinds.items()
        }
        share = np.array([len(row) / max(len(kinds), 1) for row in rows])
        return cls(log(probabilities), share, values)

    def subset(self, keep: Any) -> Self:
        values, shifts = ({n: a[keep] for n, a in d.items()} for d in (self.values, self.shifts))
        return type(self)(self.start[keep], self.share[keep], values, shifts)


class Effect(Spec):
    """One variable's log odds: at each of its levels, or along straight lines between its knots."""

    name: str
    kind: Kind
    knots: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    log_odds: tuple[tuple[float, ...], ...] = ()  # (knots or levels, classes)

    def basis(self, values: np.ndarray) -> np.ndarray:
        """Each case's weight on each knot or level. A missing or unknown value has none."""
        if self.kind == "category":
            return (values[:, None] == np.array(self.levels, str)).astype(float)
        hats = [np.interp(values, self.knots, row) for row in np.eye(len(self.knots))]
        weights = np.reshape(hats, (len(self.knots), len(values))).T
        return np.where(np.isnan(values)[:, None], 0, weights)


class Additive(Spec):
    prior: tuple[float, ...]  # log odds that are always added
    offsets: tuple[float, ...]  # added in proportion to the share
    slope: float  # likewise, as a multiple of the log odds that came in
    weights: dict[str, float] = {}  # of the shifts
    effects: tuple[Effect, ...] = ()

    @property
    def kinds(self) -> dict[str, Kind]:
        return {effect.name: effect.kind for effect in self.effects}

    def parts(self, terms: Terms) -> dict[str, np.ndarray]:
        """Each variable's log odds, as (cases, classes)."""
        classes = len(self.prior)
        return {
            e.name: e.basis(terms.values[e.name]) @ np.reshape(e.log_odds, (-1, classes))
            for e in self.effects
        }

    def __call__(self, terms: Terms) -> np.ndarray:
        logs = terms.start + self.prior
        logs += terms.share[:, None] * (self.slope * terms.start + self.offsets)
        logs += sum(weight * terms.shifts[name] for name, weight in self.weights.items())
        return softmax(logs + sum(self.parts(terms).values()))


class Clinical(Spec):
    """The clinical variables, joined to the images' answer and by themselves."""

    fused: Additive
    alone: Additive
    calibration: str | None = None  # of the fused answer, once it has been recalibrated

    def known(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Without categories that it did not learn."""
        levels = {e.name: e.levels for e in self.fused.effects if e.kind == "category"}
        return {n: value for n, value in values.items() if n not in levels or value in levels[n]}


def even_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.full(probabilities.shape, 1 / probabilities.shape[1])


def toward(parts: Mapping[str, np.ndarray], target: int) -> dict[str, float]:
    """One case's parts as log odds for a class against the others' mean, largest first."""
    odds = {n: float(p[0, target] - np.delete(p[0], target).mean()) for n, p in parts.items()}
    return {name: round(odds[name], 4) for name in sorted(odds, key=lambda n: -abs(odds[n]))}

"""The `ensemble` and `trust` sections of params.yaml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from lesionboard.ensemble.combiners import COMBINERS
from lesionboard.spec import Spec, look_up


def _known(name: str) -> str:
    look_up(name, COMBINERS, "combiner")
    return name


CombinerName = Annotated[str, AfterValidator(_known)]


class FixedEnsemble(Spec):
    combiner: CombinerName
    members: tuple[str, ...] = Field(min_length=2)


class Ensembling(Spec):
    combiners: tuple[CombinerName, ...] = Field(("soft", "weighted"), min_length=1)
    pruning: tuple[Literal["rank", "greedy"], ...] = ("rank", "greedy")
    fixed: dict[str, FixedEnsemble] = {}
    prefer: Literal["cheapest", "balanced"] = "cheapest"
    rank_by: Literal["log_loss", "accuracy"] = "log_loss"
    sizes: tuple[int, ...] | None = None  # None: every size
    min_size: int = Field(1, ge=1)
    latency_ms: float | None = Field(None, gt=0)
    search: Literal["solver", "optuna"] = "solver"
    trials: int = Field(100, ge=2, le=100_000)
    stacking_trials: int = Field(8, ge=2, le=10_000)
    conflict_threshold: float | None = Field(None, ge=0, le=1)


class Trust(Spec):
    target_sensitivity: float | None = Field(0.9, gt=0, le=1)  # None: no operating point
    coverage: float = Field(0.9, gt=0, lt=1)

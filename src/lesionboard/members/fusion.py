"""Feature-level fusion of other members: networks, texture or shape, under one head."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr

from lesionboard.inference.steps.step import Step, chain, join, step
from lesionboard.members.base import Member
from lesionboard.members.features import Features
from lesionboard.members.head import HeadMember, SelectorName, fit_selector
from lesionboard.members.job import Fold, Job
from lesionboard.runtime import evenly_spaced

Scheme = Literal[
    "concatenate",
    "select_then_concatenate",
    "concatenate_then_select",
    "kpca_then_concatenate",
    "concatenate_then_kpca",
]
COMPONENTS_EACH, COMPONENTS_TOGETHER = 300, 500


class Fusion(HeadMember):
    of: tuple[str, ...] = Field(min_length=2)
    scheme: Scheme = "concatenate"
    selector: SelectorName = "cfs_gain"
    kernel: Literal["linear", "cubic", "gaussian"] = "gaussian"
    components: int | None = Field(None, ge=1)

    _parts: tuple[Member, ...] = PrivateAttr(())

    @property
    def uses(self) -> tuple[str, ...]:
        return self.of

    def linked(self, members: Mapping[str, Member]) -> Self:
        fusion = self.model_copy()
        fusion._parts = tuple(members[name].linked(members) for name in self.of)
        return fusion

    def summary(self) -> str:
        return f"features of {' and '.join(self.of)}, {self.scheme.replace('_', ' ')}"

    def features(self, job: Job, fold: Fold) -> list[Features]:
        assert self._parts, "a fusion is linked before it is trained"
        return [
            features for part in self._parts for features in part.in_fold(fold).features(job, fold)
        ]

    @property
    def reduced_width(self) -> int | None:
        return None if self.scheme == "concatenate" else self.components or COMPONENTS_TOGETHER

    def reduction(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray, widths: list[int], seed: int
    ) -> Step:
        if self.scheme == "concatenate":
            return chain()
        apart = self.scheme.endswith("then_concatenate")
        branches = []
        for index in np.split(np.arange(x.shape[1]), np.cumsum(widths)[:-1] if apart else []):
            if "select" in self.scheme:
                reduce = fit_selector(self.selector, x[:, index], y, groups, seed)
            else:
                components = self.components or (COMPONENTS_EACH if apart else COMPONENTS_TOGETHER)
                reduce = self._fit_kpca(x[:, index], components, seed)
            branches.append(chain(step("columns", index=index), reduce))
        return join(*branches)

    def _fit_kpca(self, x: np.ndarray, components: int, seed: int) -> Step:
        from lesionboard.learners.kpca import LandmarkKernelPCA

        kpca = LandmarkKernelPCA(components, self.kernel, random_state=seed).fit(x)
        # Scale all components by one factor: standardising each would amplify the last, noisy ones.
        spread = kpca.transform(evenly_spaced(x, kpca.landmarks)).std() or 1.0
        return chain(kpca.to_step(), step("scale", centre=0.0, spread=spread))

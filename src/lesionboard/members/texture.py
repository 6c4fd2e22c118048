"""Texture features under a conventional head."""

from pathlib import Path

import numpy as np
from pydantic import Field

from lesionboard.data.views import View
from lesionboard.features.texture import FAMILIES, Family, grey_patches
from lesionboard.inference.costs import MS_PER_TEXTURE_PIXEL
from lesionboard.inference.sources.texture import MicrostructureSource, TextureSource
from lesionboard.inference.steps.step import Step, chain
from lesionboard.learners.codebook import fit_codebook
from lesionboard.members.base import ViewMember
from lesionboard.members.features import Features, extracted, write_source
from lesionboard.members.head import HeadMember, SelectorName, fit_selector
from lesionboard.members.job import Fold, Job, Shard
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import evenly_spaced
from lesionboard.spec import fingerprint

CODEBOOK_CASES = 100


class Texture(HeadMember, ViewMember):
    view: View = View(kind="sliding", size=56)
    families: tuple[Family, ...] = Field(
        tuple(family for family in FAMILIES if family != "glcm_directional"), min_length=1
    )
    median_filter: bool = True
    microstructures: int | None = Field(250, ge=2, le=1024)
    selector: SelectorName | None = None

    def features(self, job: Job, fold: Fold) -> list[Features]:
        rows, ms = self.view.max_inputs, MS_PER_TEXTURE_PIXEL * self.view.size**2
        source = TextureSource(
            view=self.view, median_filter=self.median_filter, families=self.families
        )
        features = [extracted(job, source, ms=ms, width=350, rows=rows)]
        if self.microstructures:
            cases = [job.cases[i] for i in evenly_spaced(fold.training, CODEBOOK_CASES)]
            sample = Shard(fingerprint([case.key for case in cases]), cases)
            options = self.view, self.median_filter, self.microstructures, job.seed
            codebook = job.task(_fit_codebook, *options, sample, seconds=1)
            features.append(extracted(job, codebook, ms=ms, width=13, rows=rows))
        return features

    def reduction(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray, widths: list[int], seed: int
    ) -> Step:
        return fit_selector(self.selector, x, y, groups, seed) if self.selector else chain()


def _fit_codebook(
    work: Workspace, out: Path, view: View, median_filter: bool, size: int, seed: int, sample: Shard
) -> None:
    pictures = np.concatenate([view.render(work.load(case)) for case in sample.cases])
    codebook = fit_codebook(grey_patches(pictures, median_filter), size, seed)
    name = work.blobs.put(codebook.to_bytes())
    write_source(
        work, out, MicrostructureSource(view=view, median_filter=median_filter, codebook=name)
    )

"""A network fine-tuned in full, in its last stages, or from scratch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from lesionboard.data.views import View
from lesionboard.errors import ParamsError
from lesionboard.inference.architecture import Architecture, first_tuned
from lesionboard.inference.costs import inference_ms
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.predictor import Replica
from lesionboard.learners.folds import assign_folds
from lesionboard.learners.networks.costs import training_ms
from lesionboard.learners.networks.recipe import Augmentation, Recipe
from lesionboard.members.base import Fitted
from lesionboard.members.curves import watched_cases
from lesionboard.members.features import Features, each_case, write_source
from lesionboard.members.job import Fold, Job, Shard
from lesionboard.members.network import NetworkMember, read_network
from lesionboard.members.rows import Rows, write_rows
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import collector_paused
from lesionboard.tasks.running import report_event, report_progress
from lesionboard.tasks.task import Task

INNER_FOLDS = 8  # one inner fold is the validation set for early stopping
HALF_MAX = float(np.finfo(np.float16).max)


class FineTuned(NetworkMember, Recipe):
    tuned_stages: int | None = Field(None, ge=1)  # None: all of them
    augmented_copies: int = Field(6, ge=0, le=200)
    augment: Augmentation = Augmentation()
    class_weights: bool = True
    pyramid: Literal["aspp1", "aspp2"] | None = None
    flips: bool = True

    @model_validator(mode="after")
    def _trains_what_is_random(self) -> Self:
        if not self.pretrained and self.tuned_stages:
            raise ValueError(
                "tuned_stages would freeze random weights: remove it, or use pretrained"
            )
        return self

    @property
    def architecture(self) -> Architecture:
        return super().architecture.model_copy(update={"pyramid": self.pyramid})

    @property
    def passes(self) -> int:
        return 2 if self.flips else 1

    def summary(self) -> str:
        how = (
            f"tuned in its last {self.tuned_stages} stage(s)"
            if self.tuned_stages
            else "tuned in full"
        )
        network = f"{self.backbone} with {self.pyramid}" if self.pyramid else self.backbone
        limit = "up to " if self.early_stopping or self.max_steps else ""
        return f"{network}, {how if self.pretrained else 'from scratch'} for {limit}{self.epochs} epochs"

    def fit(self, job: Job, fold: Fold, bag: int) -> Task:
        source = self.prepared(job, self.tuned_stages)
        stages, rows = self.stages(job), self.view.max_inputs
        cut = first_tuned(len(stages), self.tuned_stages)
        if cut:
            copies = min(self.augmented_copies, self.epochs)
            ms = (1.5 + inference_ms(stages[:cut])) * (2 + copies) * rows
            inputs = job.per_shard(
                _run_trunk, source, self.augment, copies, job.seed, ms=ms, accelerated=True
            )
        else:
            inputs = job.per_shard(_render_views, source, ms=2 * rows)
        seen = int(fold.repeats.sum()) * job.slices_a_case * rows * self.epochs
        seen = min(seen, self.max_steps * self.batch_size) if self.max_steps else seen
        ms = seen * training_ms(stages[cut:], self.batch_size)
        ms += len(fold.held) * job.slices_a_case * rows * self.passes * inference_ms(stages)
        seconds = 1.5 + ms / 1000 + sum(stage.weights for stage in stages) * 6e-8
        return job.task(_fit, self, source, inputs, fold, bag, seconds=seconds, accelerated=True)

    def features(self, job: Job, fold: Fold) -> list[Features]:
        return [self.embeddings(job, self.fit(job, fold, 0))]

    def cheaper(self) -> Self | None:
        size = self.smaller_size()
        if self.epochs > 12:
            return self.model_copy(update={"epochs": 12})
        if self.pretrained and self.tuned_stages != 1:
            return self.model_copy(update={"tuned_stages": 1 if self.tuned_stages == 2 else 2})
        if size and self.view.size > 128:
            return self.with_size(size)
        if self.epochs > 3:
            epochs = max(3, self.epochs * 3 // 4)
            copies = min(self.augmented_copies, epochs // 2)
            return self.model_copy(update={"epochs": epochs, "augmented_copies": copies})
        return self.with_size(size) if size else None


def _render_views(work: Workspace, out: Path, origin: Path, shard: Shard) -> None:
    source = read_network(origin)
    each = each_case(work, source, shard.cases)
    write_rows(out, (_on_every_slice(inputs, source.view) for inputs in each))


def _on_every_slice(inputs: Inputs, view: View) -> np.ndarray:
    return np.concatenate([own.view(view) for own in inputs.slices])


def _run_trunk(
    work: Workspace,
    out: Path,
    origin: Path,
    augment: Augmentation,
    copies: int,
    seed: int,
    shard: Shard,
) -> None:
    """The frozen stages' output for each input as it is, mirrored, and augmented. All folds share it."""
    from lesionboard.learners.networks.augment import Augmenter

    source = read_network(origin)
    augmenter = Augmenter(augment, mask_channel=source.view.mask_channel)

    def outputs() -> Iterator[np.ndarray]:
        for case, inputs in zip(shard.cases, each_case(work, source, shard.cases), strict=True):
            rows = []
            for row, image in enumerate(_on_every_slice(inputs, source.view)):
                variants = [image, image[:, ::-1]] if augment.flip else [image]
                variants += [
                    augmenter(image, [seed, int(case.key, 16), row, c]) for c in range(copies)
                ]
                pixels = np.stack(variants).transpose(0, 3, 1, 2)
                rows.append(inputs.engine.run(source.architecture, source.parts[0], pixels))
            yield np.clip(rows, -HALF_MAX, HALF_MAX).astype(np.float16)

    write_rows(out, outputs())


def _fit(
    work: Workspace,
    out: Path,
    member: FineTuned,
    origin: Path,
    shards: list[Path],
    fold: Fold,
    bag: int,
) -> None:
    with collector_paused():
        import torch

        from lesionboard.learners.networks.augment import Augmenter
        from lesionboard.learners.networks.export import rebuild, with_weights
        from lesionboard.learners.networks.training import Examples, train

    source, rows, random = read_network(origin), Rows(shards), member.random(fold, bag)
    seed = int(random.integers(2**31))
    torch.manual_seed(seed)
    backbone = rebuild(source.architecture, source.parts if member.pretrained else [], work.blobs)
    cut = first_tuned(len(backbone.stages), member.tuned_stages)

    def load_row(row: int, epoch: int | None, augmenter: Augmenter) -> np.ndarray:
        stored = rows.row(row)
        if cut:
            return stored[0 if epoch is None else (row + epoch + seed) % len(stored)]
        image = stored if epoch is None else augmenter(np.array(stored), [seed, row, epoch])
        return image.transpose(2, 0, 1)

    def load(batch: np.ndarray, epoch: int | None) -> np.ndarray:
        # It holds a seed, so threads cannot share one.
        augmenter = Augmenter(member.augment, mask_channel=member.view.mask_channel)
        return np.stack([load_row(row, epoch, augmenter) for row in batch.tolist()])

    stops = assign_folds(fold.labels, fold.groups, INNER_FOLDS) == 1
    stops &= member.needs_inner_split
    chosen = member.sample(fold, np.flatnonzero(~stops), random)
    labels = np.zeros(rows.case_of_row[-1] + 1, np.int64)
    labels[fold.training] = fold.labels
    labels, training = labels[rows.case_of_row], rows.rows_of(fold.training[chosen])
    # The loss counts patches, and a large lesion has more of them.
    counts = np.maximum(np.bincount(labels[training], minlength=fold.classes), 1)
    examples = Examples(
        load=load,
        labels=labels,
        training=training,
        stopping=rows.rows_of(fold.training[stops]),
        class_weights=counts.mean() / counts if member.class_weights else np.ones(fold.classes),
        watched=rows.rows_of(watched_cases(fold)),
    )
    watched: list[list[list[float]]] = []

    def show(record: dict[str, float], shares: np.ndarray) -> None:
        owners = rows.case_of_row[examples.watched]
        means = [shares[owners == case].mean(axis=0, dtype=float) for case in watched_cases(fold)]
        watched.append(np.nan_to_num(means).round(5).tolist())
        report_event(number=len(watched), record=record, watched=watched[-1])

    checkpoint = work.unfinished(out) / "epoch.pt"
    head, history = train(
        backbone.part(cut, None), examples, member, seed, report_progress, checkpoint, show
    )

    frozen = [part for part in source.parts if part.start < cut]
    tuned = with_weights(source.parts[len(frozen) :], backbone, work.blobs)
    source = source.model_copy(update={"parts": (*frozen, *tuned)})
    write_source(work, out, source)
    replica = Replica(sources=(source,), head=work.blobs.put(head.to_bytes()))
    # Predict with the serving code, so that the model that is scored is the one that is stored.
    held_out = [
        replica.predict(inputs).tolist() for inputs in each_case(work, source, fold.held_cases)
    ]
    if not np.isfinite(held_out).all():
        raise ParamsError("Training diverged in its last step: lower learning_rate")
    Fitted(replica=replica, held_out=held_out, history=history, watched=watched).write(out)

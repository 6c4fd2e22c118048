"""The contract of every member kind, through the real executor."""

import numpy as np
import pytest
from builders import TINY, cases_of, lesion_set

from lesionboard.explain.attention import attention
from lesionboard.explain.drivers import driving_features
from lesionboard.features.source import Inputs
from lesionboard.members.base import Fitted
from lesionboard.members.executor import run_tasks
from lesionboard.members.job import Job
from lesionboard.members.kinds import KINDS, create_member
from lesionboard.members.processes import processes
from lesionboard.members.tasks import Workspace, with_needs
from lesionboard.members.trained import Schedule
from lesionboard.networks.engine import Engine
from lesionboard.runtime import quietly

NETWORK = {"backbone": TINY, "view": {"size": 32}}
PATCHES = {"kind": "sliding", "window": 12, "size": 32, "max_patches": 2}
TUNED = {"kind": "finetune", **NETWORK, "epochs": 6, "batch_size": 8, "learning_rate": 0.01}
FUSED = {"kind": "fusion", "of": ["partial", "texture"]}
SETTINGS = {
    "scratch": TUNED | {"pretrained": False, "early_stopping": 4},
    "partial": TUNED | {"tuned_stages": 2, "augmented_copies": 1},
    "frozen": {"kind": "frozen", **NETWORK},
    "zones": {"kind": "zones", **NETWORK, "orientations": 8},
    "bands": {"kind": "zones", **NETWORK, "view": PATCHES, "region": "none", "layers": [1]},
    "bagged": {
        "kind": "frozen",
        **NETWORK,
        "bags": 2,
        "undersample": True,
        "head": "stack",
        "trees": 10,
    },
    "patches": {"kind": "frozen", **NETWORK, "view": PATCHES, "head": "mlp"},
    "texture": {"kind": "texture", "view": PATCHES, "microstructures": 8, "selector": "cfs_gain"},
    "shape": {"kind": "shape"},
    "concatenated": FUSED,
    "selected apart": FUSED | {"scheme": "select_then_concatenate", "head": "forest", "trees": 20},
    "selected together": FUSED | {"scheme": "concatenate_then_select", "selector": "pso"},
    "reduced apart": FUSED | {"scheme": "kpca_then_concatenate", "head": "svm"},
    "reduced together": FUSED | {"scheme": "concatenate_then_kpca", "components": 8},
}
LABELS = np.arange(96) // 2 % 2
PATIENTS = np.arange(96) // 2
FOLDS = PATIENTS // 2 % 2


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, weights_dir):
    """The true labels; the same with the first fold's flipped; and shuffled ones."""
    root = tmp_path_factory.mktemp("members")
    work, cases = (
        Workspace(root / "trained", root / "cache", str(weights_dir)),
        cases_of(lesion_set(root / "data", 48)),
    )
    shuffled = np.random.default_rng(0).permutation(LABELS[::2])[PATIENTS]
    made, goals = [], []
    for labels in (LABELS, np.where(FOLDS == 0, 1 - LABELS, LABELS), shuffled):
        made.append(job := Job(work, cases, labels, PATIENTS, FOLDS, seed=0, code=""))
        job.members = {name: create_member(settings) for name, settings in SETTINGS.items()}
        goals += [
            task
            for member in job.members.values()
            for task in Schedule.of(member, job, False).tasks
        ]
    with processes(work, 2) as executor:
        run_tasks(goals, executor, quietly)
    return made


def collect(job, name):
    return Schedule.of(job.members[name], job, refit=False).collect(name, job)


def test_every_kind_is_under_contract():
    assert {settings["kind"] for settings in SETTINGS.values()} == KINDS.keys()


@pytest.mark.parametrize("name", SETTINGS)
def test_it_learns_and_serves_what_was_scored(jobs, name):
    job = jobs[0]
    out_of_fold = collect(job, name)[1]
    assert (out_of_fold.argmax(axis=1) == LABELS).mean() > 0.62
    replicas = [
        Fitted.read(task.folder).replica
        for task in Schedule.of(job.members[name], job, False).by_fold[0]
    ]
    inputs = Inputs(job.work.scans.load(job.cases[0]), Engine(job.work.blobs))
    # Training may have run in bfloat16.
    assert np.mean([r.predict(inputs) for r in replicas], axis=0) == pytest.approx(
        out_of_fold[0], abs=0.1
    )

    found, named = attention(inputs, replicas, 0), driving_features(inputs, replicas[0], 0)
    assert (found is None) == (name in ("texture", "shape"))
    assert named if found is None else found.heat.shape == (64, 64)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_folds_labels_never_change_its_own_probabilities(jobs, name):
    true, flipped = (collect(job, name)[1] for job in jobs[:2])
    np.testing.assert_array_equal(true[FOLDS == 0], flipped[FOLDS == 0])
    assert not np.allclose(true[FOLDS == 1], flipped[FOLDS == 1])


def test_shuffled_labels_score_at_chance(jobs):
    job = jobs[2]
    assert (
        0.38
        < np.mean(
            [collect(job, name)[1].argmax(axis=1) == job.all_cases.labels for name in SETTINGS]
        )
        < 0.6
    )


def test_folds_bags_and_heads_share_one_pass_of_a_frozen_backbone(jobs):
    job = jobs[0]
    goals = [
        task
        for name in ("frozen", "bagged")
        for task in Schedule.of(job.members[name], job, True).tasks
    ]
    assert [task.function.__name__ for task in with_needs(goals, skip_done=False)].count(
        "_extract"
    ) == 1

    class Counting(Engine):
        runs = 0

        def run(self, *arguments):
            self.runs += 1
            return super().run(*arguments)

    inputs = Inputs(job.work.scans.load(job.cases[0]), Counting(job.work.blobs))
    predictors = [collect(job, name)[0].predictor for name in ("frozen", "bagged")]
    for predictor in predictors:
        predictor.predict(inputs)
    assert inputs.engine.runs == len(predictors[0].replicas[0].sources[0].parts)


def test_bags_draw_whole_patients_and_undersampling_balances(jobs):
    fold = jobs[2].folds[0]
    everyone = np.arange(len(fold.training))
    bagged, balanced = (
        create_member({"kind": "shape", **options})
        for options in ({"bags": 3}, {"undersample": True})
    )
    drawn = np.bincount(
        bagged.sample(fold, everyone, bagged.random(fold, 1)), minlength=len(everyone)
    )
    assert np.array_equal(drawn[::2], drawn[1::2])
    assert drawn.min() == 0
    fewer = everyone[6:]
    assert (
        len(set(np.bincount(fold.labels[balanced.sample(fold, fewer, balanced.random(fold, 0))])))
        == 1
    )

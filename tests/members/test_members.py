"""The contract of every member kind, through the real executor."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from builders import TINY, cases_of, lesion_set, read_rows, write_rows
from members.leaky import Leaky

from lesionboard.explain.attention import attention
from lesionboard.explain.drivers import driving_features
from lesionboard.inference.engine import Engine
from lesionboard.inference.sources.base import Inputs
from lesionboard.members.base import Fitted
from lesionboard.members.features import engine_for
from lesionboard.members.finder_examples import stored_examples
from lesionboard.members.job import Job
from lesionboard.members.kinds import KINDS, create_member
from lesionboard.members.network import prepare_network
from lesionboard.members.shape import Shape
from lesionboard.members.trained import Schedule
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import quietly
from lesionboard.tasks.executor import run_tasks
from lesionboard.tasks.processes import processes
from lesionboard.tasks.running import run_task
from lesionboard.tasks.task import with_needs

NETWORK = {"backbone": TINY, "view": {"size": 32}}
PATCHES = {"kind": "sliding", "window": 12, "size": 32, "max_patches": 2}
TUNED = {"kind": "finetune", **NETWORK, "epochs": 6, "batch_size": 8, "learning_rate": 0.01}
STILL = {"flip": False, "shift": 0, "rotate": 0, "zoom": 0}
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
    "maps": {"kind": "maps"},
    "concatenated": FUSED,
    "selected apart": FUSED | {"scheme": "select_then_concatenate", "head": "forest", "trees": 20},
    "selected together": FUSED | {"scheme": "concatenate_then_select", "selector": "pso"},
    "reduced apart": FUSED | {"scheme": "kpca_then_concatenate", "head": "svm"},
    "reduced together": FUSED | {"scheme": "concatenate_then_kpca", "components": 8},
}
LABELS = np.arange(96) // 2 % 2
PATIENTS = np.arange(96) // 2
FOLDS = PATIENTS // 2 % 2


EVERY_MEMBER = {name: create_member(settings) for name, settings in SETTINGS.items()}
# How much of the answer each takes from the sheet.
LEAKY = {"leaky": Leaky(kind="leaky", share=0.6), "a little leaky": Leaky(kind="leaky", share=0.02)}


def labelled(folder, labels):
    """The same pictures each time, with these labels in the sheet and in the cases."""
    sheet = lesion_set(folder, 48)
    rows = zip(read_rows(sheet), labels, strict=True)
    return cases_of(write_rows(sheet, [row | {"label": n, "biopsy": n} for row, n in rows]))


MEMBERS = {name: member.linked(EVERY_MEMBER) for name, member in (EVERY_MEMBER | LEAKY).items()}


def tasks_of(job, folds):
    return [
        task
        for member in MEMBERS.values()
        for bags in Schedule.of(member, job, False).by_fold[:folds]
        for task in bags
    ]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, weights_dir):
    """The true labels; the same with the first fold's flipped; and shuffled ones."""
    root = tmp_path_factory.mktemp("members")
    # Flipping a fold's labels leaves its tasks' keys as they are, so they need a store of their own.
    work, apart = (
        Workspace(root / name / "trained", root / name / "cache", str(weights_dir)) for name in "ab"
    )
    plain = [
        Job(own, labelled(root / name, labels), labels, PATIENTS, FOLDS, seed=0, code="")
        for name, own, labels in [
            ("true", work, LABELS),
            ("flipped", apart, np.where(FOLDS == 0, 1 - LABELS, LABELS)),
            ("shuffled", work, np.random.default_rng(0).permutation(LABELS[::2])[PATIENTS]),
        ]
    ]
    finder = create_member({"kind": "zones", **NETWORK, "view": {"kind": "whole", "size": 128}})
    true, flipped, shuffled = made = [j.with_maps(stored_examples(j, finder, 1)) for j in plain]
    with processes(work, 2) as executor:
        run_tasks(tasks_of(true, 2) + tasks_of(shuffled, 2), executor, quietly)
        # Exporting a network is slow, and is given no case.
        shutil.copytree(work.blobs.folder, apart.blobs.folder)
        for task in with_needs(tasks_of(flipped, 1), skip_done=False):
            if task.function is prepare_network:
                shutil.copytree(work.trained / task.folder.relative_to(apart.trained), task.folder)
        run_tasks(tasks_of(flipped, 1), replace(executor, work=apart), quietly)
    return made


def first_fold(job, name):
    tasks = Schedule.of(MEMBERS[name], job, refit=False).by_fold[0]
    return [Fitted.read(task.folder) for task in tasks]


def collect(job, name):
    return Schedule.of(MEMBERS[name], job, refit=False).collect(name, job)


@pytest.mark.parametrize(("stages", "layers"), [(5, [3, 4]), (7, [5, 6]), (12, [5, 7])])
def test_an_inception_is_pooled_as_other_convolutional_networks_are(stages, layers):
    job = SimpleNamespace(sizes=lambda _: [None] * (stages + 2))
    assert create_member({"kind": "zones", **NETWORK})._layers(job) == layers


def test_every_kind_is_under_contract():
    assert {settings["kind"] for settings in SETTINGS.values()} == KINDS.keys()


@pytest.mark.parametrize("name", SETTINGS)
def test_it_learns_and_explains(jobs, name):
    job = jobs[0]
    assert (collect(job, name).probabilities(job.work.blobs).argmax(axis=1) == LABELS).mean() > 0.62
    replicas = [bag.replica for bag in first_fold(job, name)]
    inputs = Inputs(job.work.scans.load(job.cases[0]), Engine(job.work.blobs))
    found, named = attention(inputs, replicas, 0), driving_features(inputs, replicas[0], 0)
    assert (found is None) == (name in ("texture", "shape", "maps"))
    assert (named or name == "maps") if found is None else found.heat.shape == (64, 64)


@pytest.mark.parametrize("name", SETTINGS)
def test_it_serves_what_was_scored(jobs, name):
    job = jobs[0]
    for bag in first_fold(job, name):
        # Training's engine, so that no difference can be put down to its precision.
        sources = sorted(bag.replica.sources, key=lambda source: not source.runs_network)
        engine = engine_for(job.work, getattr(sources[0], "network", sources[0]))
        for case, scored in list(zip(job.folds[0].held_cases, bag.held_out, strict=True))[::7]:
            inputs = Inputs(job.work.scans.load(case), engine)
            assert bag.replica.predict(inputs) == pytest.approx(scored, abs=1e-4)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_folds_labels_never_change_its_own_probabilities(jobs, name):
    true, flipped, shuffled = ([bag.held_out for bag in first_fold(job, name)] for job in jobs)
    np.testing.assert_array_equal(true, flipped)
    assert not np.allclose(true, shuffled)


@pytest.mark.parametrize("name", SETTINGS)
def test_shuffled_labels_score_at_chance(jobs, name):
    job = jobs[2]
    # Three standard errors, with 48 patients.
    assert (
        abs(
            (
                collect(job, name).probabilities(job.work.blobs).argmax(axis=1)
                == job.all_cases.labels
            ).mean()
            - 0.5
        )
        < 0.22
    )


@pytest.mark.parametrize(
    ("check", "name"),
    [
        (test_it_serves_what_was_scored, "a little leaky"),
        (test_a_folds_labels_never_change_its_own_probabilities, "a little leaky"),
        (test_shuffled_labels_score_at_chance, "leaky"),
    ],
)
def test_a_leaky_member_fails(jobs, check, name):
    with pytest.raises(AssertionError):
        check(jobs, name)


def test_no_case_that_a_member_can_reach_tells_its_label(jobs):
    job = jobs[0]
    shards = [case for shard in job.shards for case in shard.cases]
    for case in [*job.cases, *job.folds[0].held_cases, *shards]:
        given = {field for field, value in vars(case).items() if value}
        of_pixels = {"key", "digest", "width", "height", "frames", "slices"}
    assert given == {"path", "masks", "region", "findings", *of_pixels}

    class Prying(Shape):
        def features(self, job, fold):
            assert not job.folds
            assert not hasattr(job, "all_cases")
            return super().features(job, fold)

    assert Schedule.of(Prying(kind="prying"), job, refit=True).tasks


@pytest.fixture
def examples_of(jobs, monkeypatch, tmp_path):
    """What a fine-tuned member with this view would be trained on."""

    def stop(stages, examples, *others):
        raise InterruptedError(examples)

    def capture(view):
        job = jobs[0]
        member = create_member(SETTINGS["scratch"] | {"view": view, "augment": STILL})
        with pytest.raises(InterruptedError) as stopped:
            for task in with_needs([member.fit(job, job.folds[0], 0)], skip_done=True):
                run_task(task.function, job.work, task.folder, task.arguments)
        return stopped.value.args[0]

    monkeypatch.setattr("lesionboard.learners.networks.training.train", stop)
    return capture


def test_class_weights_balance_the_patches(examples_of):
    examples = examples_of(PATCHES | {"window": 8, "max_patches": 40})
    patches = np.bincount(examples.labels[examples.training])
    assert patches[1] > 1.2 * patches[0]
    assert patches * examples.class_weights == pytest.approx([patches.mean()] * 2)


def test_training_sees_the_mask_channel_as_serving_does(examples_of):
    examples = examples_of({"size": 32, "mask_channel": True})
    plain, augmented = (examples.load(examples.training, epoch) for epoch in (None, 0))
    assert np.array_equal(plain[:, 2], augmented[:, 2])
    assert not np.array_equal(plain[:, 0], augmented[:, 0])


def test_a_frozen_trunk_sees_the_mask_channel_as_serving_does(jobs, monkeypatch):
    job, masks = jobs[0], []

    def run(engine, architecture, part, pixels):
        masks.append(pixels[:, 2])
        return pixels

    monkeypatch.setattr("lesionboard.members.features.has_gpu", lambda: False)
    monkeypatch.setattr(Engine, "run", run)
    view = {"size": 32, "mask_channel": True}
    member = create_member(SETTINGS["partial"] | {"view": view, "augment": STILL})
    for task in with_needs(member.fit(job, job.folds[0], 0).needs, skip_done=True):
        run_task(task.function, job.work, task.folder, task.arguments)
    assert masks
    assert all(np.array_equal(plain, augmented) for plain, augmented in masks)


def test_folds_bags_and_heads_share_one_pass_of_a_frozen_backbone(jobs):
    job = jobs[0]
    goals = [
        task
        for name in ("frozen", "bagged")
        for task in Schedule.of(MEMBERS[name], job, True).tasks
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
    predictors = [collect(job, name).predictor for name in ("frozen", "bagged")]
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

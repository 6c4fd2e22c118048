"""`search` under a member, and `split.repeats`."""

import json
from statistics import stdev

import numpy as np
import pytest
from builders import TINY, cases_of, cli, lesion_set, runs_of
from sklearn.metrics import roc_auc_score

import lesionboard
from lesionboard.errors import ParamsError
from lesionboard.members.job import Job
from lesionboard.members.kinds import create_member
from lesionboard.members.search import Search
from lesionboard.members.trained import Schedule
from lesionboard.members.workspace import Workspace
from lesionboard.study.outputs import Study
from lesionboard.study.params import read_document, validate
from lesionboard.tasks.running import run_task
from lesionboard.tasks.task import with_needs


def searched(work, cases, labels, trials):
    """Each fold's choice, and the out-of-fold probabilities."""

    def run(goals):
        for task in with_needs(goals, skip_done=True):
            run_task(task.function, work, task.folder, task.arguments)
        return {}

    space = {"bags": [1], "undersample": [True], "seed": {"low": 0, "high": 9999}}
    member = create_member({"kind": "shape", "search": space, "trials": trials})
    every = np.arange(len(cases))
    job = Job(work, cases, labels, every, every % 2, seed=0, code="")
    best = Search("shape", member, job, member.with_values, run, lambda _: None).best_values(
        job.folds
    )
    settled = member.settled({fold: member.with_values(values) for fold, values in best.items()})
    schedule = Schedule.of(settled, job, refit=False)
    run(schedule.tasks)
    return best, schedule.out_of_fold(job)


@pytest.mark.slow
def test_fifty_trials_on_shuffled_labels_score_at_chance(tmp_path):
    """The member draws a few cases at random, so trials differ by nothing but luck."""
    work, cases = (
        Workspace(tmp_path, tmp_path),
        cases_of(lesion_set(tmp_path / "set", 200, views=1)),
    )
    labels = np.random.default_rng(0).permutation(np.arange(200) < 40).astype(int)
    best, shares = searched(work, cases, labels, 50)
    assert roc_auc_score(labels, shares[:, 1]) == pytest.approx(0.5, abs=0.1)  # two standard errors

    labels[::2] = 1 - labels[::2]  # those that the first fold holds out
    again, others = searched(work, cases, labels, 50)
    assert again[0] == best[0] and np.array_equal(others[::2], shares[::2])


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"haed": ["svm"]}, "did you mean 'head'"),
        ({"head": ["svm", "tree"]}, "not tree"),
        ({"head": "svm"}, "choices as"),
        ({"head": []}, "choices as"),
        ({"trees": {"low": 9, "high": 2}}, "`low` below `high`"),
        ({"trees": {"low": 0, "high": 9}}, "greater than or equal to 1"),
        ({"kind": ["frozen"]}, "cannot be searched"),
        ({"head.size": [1]}, "has no key"),
    ],
)
def test_a_wrong_search_is_named(search, message):
    members = {"a": {"kind": "shape", "search": search}}
    with pytest.raises(ParamsError, match=message):
        validate({"name": "a", "data": {"simulated_patients": 10}, "members": members})


def test_listed_keys_still_follow_the_kinds_defaults(new_study, tmp_path):
    folder = new_study(tmp_path / "study")
    document = read_document(folder)
    assert document["members"]["tuned"]["learning_rate"] == "default"
    document["defaults"]["finetune"] = {"learning_rate": 0.5, "epochs": 9, "view": {"margin": 2}}
    tuned = validate(document).members["tuned"]
    assert (tuned.learning_rate, tuned.epochs, tuned.view.margin, tuned.view.size) == (
        0.5,
        3,
        2,
        32,
    )


@pytest.mark.slow
def test_a_search_and_repeats_from_the_command_line(copy, study):
    tuned = {"kind": "finetune", "backbone": TINY, "view": {"size": 32}, "epochs": 1, "trials": 4}
    # The second rate diverges, which fails its trials and no more.
    tuned["search"] = {"learning_rate": [0.003, 1e30], "dropout": {"low": 0, "high": 0.5}}
    tuned["learning_rate"] = 0.003
    settings = [f"--set=members.tuned={json.dumps(tuned)}", "--set=split.repeats=2"]
    assert "Over 2 repeats, AUC, test" in cli("run", copy, *settings).stdout

    runs, opened = runs_of(copy), Study(copy)
    member = next(run for run in runs if run.info.run_name == "tuned")
    trials = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == member.info.run_id]
    assert len(trials) == 3 * 4 and "failed" in {run.data.tags["state"] for run in trials}
    for fold in "123":
        own = [
            t.data
            for t in trials
            if t.data.params["fold"] == fold and t.data.tags["state"] == "complete"
        ]
        best = max(trial.metrics["inner_auc"] for trial in own)
        winners = {t.params["dropout"] for t in own if t.metrics["inner_auc"] == best}
        assert member.data.params[f"fold{fold}.dropout"] in winners
    assert not (copy / ".cache/search").exists()

    first, (second,) = np.array(opened.placed.places), np.array(opened.placed.repeats)
    assert first.tolist() == Study(study).placed.places
    assert np.array_equal(first < 0, second < 0) and (first != second).mean() > 0.3
    assert len(set(zip(opened.placed.groups, second, strict=True))) == len(
        set(opened.placed.groups)
    )
    losses = [run.data.metrics["oof_log_loss"] for run in runs if run.data.tags["kind"] == "repeat"]
    metrics = json.loads((copy / "metrics.json").read_text())
    assert metrics["oof_log_loss_sd"] == pytest.approx(stdev(losses)) and stdev(losses) > 0
    assert metrics["oof_log_loss"] in losses and len(lesionboard.models(copy)) == 2

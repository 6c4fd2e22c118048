"""What MLflow holds of a run: live, complete, and enough to build the model again."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from builders import NAME, cli, command, free_port, runs_of, server, started, wait_until
from mlflow import MlflowClient
from sklearn.metrics import log_loss, roc_auc_score

import lesionboard
from lesionboard.errors import DataError, ModelError, ParamsError
from lesionboard.study.outputs import Study
from lesionboard.tracking.causes import safe_cause
from lesionboard.tracking.journal import Event, Journal, journals, process_id

COMMIT = "mlflow.source.git.commit"


def named(study):
    """The newest run of each name, with the newest pipeline as `pipeline`."""
    runs = runs_of(study)[::-1]
    return {"pipeline" if r.data.tags["kind"] == "pipeline" else r.info.run_name: r for r in runs}


def history(client, run, metric):
    points = client.get_metric_history(run.info.run_id, metric)
    return [(point.step, point.value) for point in sorted(points, key=lambda point: point.step)]


def artifact(run, name):
    from mlflow.utils.file_utils import local_file_uri_to_path

    return Path(local_file_uri_to_path(run.info.artifact_uri), name)


@pytest.fixture(scope="module")
def client(study):
    return MlflowClient(f"sqlite:///{study}/mlflow.db")


def test_each_run_is_described_and_each_metric_has_one_meaning(study, client):
    runs = named(study)
    parent = runs.pop("pipeline")
    assert {"tuned", "soft-top2", "search weighted-top3", "greedy", "pruning soft"} <= runs.keys()
    for run in runs.values():
        assert (run.info.status, run.data.tags[COMMIT]) == ("FINISHED", parent.data.tags[COMMIT])
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.tags["mlflow.note.content"] and run.data.tags["data_hash"]
        assert ("oof_auc" in run.data.metrics) == (run.data.tags["kind"] == "member")
    assert sum("test_auc" in run.data.metrics for run in runs.values()) == 1  # the best member
    assert json.loads((study / "metrics.json").read_text()).items() <= parent.data.metrics.items()
    assert parent.data.params["members.tuned.epochs"] == "3"
    assert client.get_registered_model(NAME).description
    assert client.get_experiment_by_name(NAME).tags["mlflow.note.content"]

    by_size = history(client, runs["pruning soft"], "auc_by_size")
    candidates = ("best-member", "soft-top2", "soft-top3")
    assert by_size == [
        (n, runs[c].data.metrics["candidate_auc"]) for n, c in enumerate(candidates, 1)
    ]
    picks = runs["greedy"].data.params["picks"].split(", ")
    assert len(history(client, runs["greedy"], "greedy_log_loss")) == len(picks)
    assert history(client, runs["search weighted-top3"], "search_log_loss")
    assert artifact(parent, "figures/roc.svg").exists() and not artifact(parent, "report").exists()


def test_epochs_and_durations_are_real(study, client):
    runs, opened = named(study), Study(study)
    parent, tuned = runs["pipeline"], runs["tuned"]
    for metric in ("fold1_loss", "fold2_auc", "fold3_held_out_loss", "epoch_held_out_auc"):
        assert [step for step, _ in history(client, tuned, metric)] == [1, 2, 3]
    # The last epoch's network is the one that predicts the fold, but for the mirrored copy.
    pool, places = opened.pool(), [opened.placed.places[index] for index in opened.plan.cases]
    held = [row for row, place in enumerate(places) if place == 0]
    truth = [opened.training_cases[row].label == "malignant" for row in held]
    shares = pool.probabilities[held, pool.names.index("tuned"), 1]
    assert tuned.data.metrics["fold1_held_out_auc"] == pytest.approx(
        roc_auc_score(truth, shares), abs=0.05
    )
    assert tuned.data.metrics["fold1_held_out_loss"] == pytest.approx(
        log_loss(truth, shares), abs=0.05
    )

    points = client.get_metric_history(tuned.info.run_id, "fold1_loss")
    assert parent.info.start_time < tuned.info.start_time < min(p.timestamp for p in points)
    assert max(p.timestamp for p in points) <= tuned.info.end_time < parent.info.end_time
    assert tuned.data.metrics["fit_seconds"] == pytest.approx(
        opened.trained.members["tuned"].fit_seconds
    )
    assert "system/cpu_utilization_percentage" in parent.data.metrics


def test_the_commit_holds_what_the_run_used_and_the_branch_is_untouched(study):
    parent = named(study)["pipeline"]
    commit = parent.data.tags[COMMIT]

    def git(*words):
        return command("git", *words, cwd=study).stdout

    assert lesionboard.models(study)[0].tags["commit"] == commit
    assert git("show", f"{commit}:params.yaml") == (study / "params.yaml").read_text()
    assert "outputs/bundle" in git("show", f"{commit}:dvc.lock")
    assert (git("rev-list", "--count", "HEAD"), git("diff", "--cached")) == ("1\n", "")
    for name in ("params.yaml", "dvc.lock", "plan.json", "environment.json"):
        assert artifact(parent, f"lineage/{name}").stat().st_size
    inputs = {i.dataset.name.partition("-")[0]: i.dataset for i in parent.inputs.dataset_inputs}
    counts = {name: json.loads(each.profile)["cases"] for name, each in inputs.items()}
    assert counts == {"training": 96, "test": 24, "external": 24}
    assert inputs["training"].digest in (study / "data.dvc").read_text()


def test_a_failed_run_stays_with_its_cause_and_no_name(copy):
    (copy / "data/source/images/Plantedname003-0.png").write_text("corrupt")
    command("dvc", "repro", cwd=copy, ok=False)
    failed = named(copy)["pipeline"]
    assert (failed.info.status, failed.data.tags["stage"]) == ("FAILED", "ingest")
    log = artifact(failed, "log.txt").read_text()
    assert "the image is not PNG" in failed.data.tags["cause"] and "stages.ingest.run" in log
    assert "Planted" not in log + str(failed.data.tags)
    assert "Plantedname003" in (copy / ".cache/last-error.txt").read_text()


@pytest.mark.parametrize(
    "message",
    [
        "scans/Jones_1.png: the image is blank",
        "Mark Jones.png: the image is blank",
        "patient 'Mark' has 4711 rows",
        r"C:\Users\jones\a.png does not exist",
    ],
)
def test_a_cause_keeps_no_name_number_or_path(message):
    cause = safe_cause(DataError(message))
    assert not any(word in cause for word in ("Jones", "jones", "Mark", "4711", "png"))
    assert cause.startswith("DataError: ") and cause.endswith(message.split()[-1])


def test_a_journal_survives_a_cut_line_and_a_late_stop(tmp_path):
    (path := tmp_path / "a.jsonl").touch()
    journal, alive, dead = Journal(path), process_id(os.getpid()), [os.getpid(), -1.0]
    journal.write(Event("open", process=dead))
    with path.open("a") as file:
        file.write('{"what": "metr')
    journal.stop_if_killed()
    assert [(e.what, e.status) for e in journal.events()][1:] == [("stop", "KILLED")]
    journal.write(Event("open", process=alive))
    journal.write(Event("stop", process=dead))
    journal.stop_if_killed()
    assert journal.owner == alive


@pytest.mark.slow
def test_a_server_that_goes_down_a_kill_and_a_strangers_rebuild(new_study, tmp_path):
    """One story, as a real server takes long to start."""
    folder, port = new_study(tmp_path / "study", **{"members.tuned.epochs": 12}), free_port()
    there = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    words = [sys.executable, "-m", "mlflow", "server", "--workers", 1]
    words += ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db"]
    words += ["--artifacts-destination", tmp_path / "artifacts"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    client = MlflowClient(there["MLFLOW_TRACKING_URI"], there["MLFLOW_TRACKING_URI"])

    def runs():
        experiment = client.get_experiment_by_name(NAME)
        found = client.search_runs([experiment.experiment_id]) if experiment else []
        return {run.data.tags["kind"] + run.info.run_name: run for run in found}

    def parent():
        (only,) = [run for key, run in runs().items() if key.startswith("pipeline")] or [None]
        return only

    def epochs_noted():
        return any(b"fold1_loss" in j.read_bytes() for j in folder.glob(".cache/journal/*/*.jsonl"))

    run = started("lesionboard", "run", folder, **there)
    wait_until(epochs_noted)  # while nothing answers at that address
    os.killpg(run.pid, signal.SIGKILL)
    with server(*words, port=port, **quiet):
        wait_until(lambda: parent() and parent().info.status == "KILLED")
        killed = parent()
        assert (
            "train" in killed.data.tags["cause"] and runs()["membertuned"].info.status == "KILLED"
        )
        run = started("lesionboard", "run", folder, **there)
        wait_until(lambda: parent().info.status == "RUNNING")
        assert run.wait() == 0, run.stdout.read()
        assert (parent().info.run_id, parent().info.status) == (killed.info.run_id, "FINISHED")
        for fold in (1, 2, 3):
            steps = [step for step, _ in history(client, runs()["membertuned"], f"fold{fold}_loss")]
            assert steps == list(range(1, 13))

        # The study moves on, and is handed over through a git and a DVC remote.
        command("git", "init", "--bare", tmp_path / "hub.git")
        command("git", "remote", "add", "origin", tmp_path / "hub.git", cwd=folder)
        for level in ("--project", "--local"):
            command("dvc", "remote", "add", level, "-d", "shelf", tmp_path / "shelf", cwd=folder)
        (folder / "data/source/labels.csv").write_text("image,label\n")
        params = folder / "params.yaml"
        params.write_text(params.read_text().replace("seed: 0", "seed: 7"))
        command("dvc", "add", "data", cwd=folder)
        command("git", "commit", "-am", "Move on", cwd=folder)
        command("git", "push", "origin", "HEAD", cwd=folder)
        command("dvc", "exp", "push", "origin", "--all-commits", cwd=folder)
        shutil.rmtree(folder)
        command("git", "clone", (tmp_path / "hub.git").as_uri(), clone := tmp_path / "clone")
        printed = cli("reproduce", clone, "--version", 1, "--out", tmp_path / "again", **there)
        assert "the bundle is identical" in printed.stdout
        assert "Trained 3 of 3" in printed.stderr
        assert len(client.search_model_versions()) == 1
    assert not journals(tmp_path / "again")


def test_what_cannot_be_reproduced_is_named(copy, tmp_path):
    with pytest.raises(ParamsError, match="is not empty"):
        lesionboard.reproduce(copy, copy)
    shutil.rmtree(copy / ".dvc/cache")
    shutil.rmtree(copy / "outputs")
    with pytest.raises(ModelError, match="Neither DVC's cache"):
        lesionboard.reproduce(copy, tmp_path / "again")
    assert not (tmp_path / "again").exists()


def test_params_that_no_stage_read_are_not_recorded_as_the_models(copy):
    (copy / "mlflow.db").unlink()
    params = copy / "params.yaml"
    params.write_text(params.read_text().replace("seed: 0", "seed: 7"))
    assert lesionboard.models(copy)[0].tags["commit"] == ""

"""Whole studies, with the real DVC and MLflow."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from builders import (
    ROOT,
    TINY,
    cli,
    command,
    files_of,
    lesion_set,
    picture,
    read_rows,
    runs_of,
    save,
    wait_until,
    write_rows,
)
from mlflow import MlflowClient

import lesionboard
from lesionboard.study.outputs import Study
from lesionboard.study.params import read_document, write_document


def detach(study):
    """Work on the study's own copy of the data, so that the shared source stays as it is."""
    params = study / "params.yaml"
    params.write_text(params.read_text().replace("/source/labels.csv", "/gone/labels.csv"))
    return study / "data" / "source"


@pytest.mark.slow
def test_the_repositorys_root_reproduces_in_a_fresh_clone(tmp_path, study_settings):
    """With the tests' tiny network in place of the download, and fewer patients."""
    clone = tmp_path / "clone"
    for name in command("git", "ls-files", cwd=ROOT).stdout.splitlines():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name, follow_symlinks=False)
    command("git", "init", cwd=clone)
    command("git", "add", ".", cwd=clone)
    assert "register" in command("dvc", "dag", cwd=clone).stdout
    assert "simulate" in command("dvc", "status", cwd=clone).stdout
    document = read_document(clone)
    document["data"]["simulated_patients"] = 40
    document["weights_dir"] = str(study_settings["weights_dir"])
    for member in document["members"].values():
        if "backbone" in member:
            member["backbone"] = TINY
    write_document(clone, document)
    printed = command("dvc", "repro", cwd=clone)
    assert printed.stderr.index("There is no positive class") < printed.stderr.index(
        "Trained 5 of 5"
    )
    assert json.loads((clone / "metrics.json").read_text())["oof_accuracy"] > 0.4
    assert "set positive_class" in cli("run", clone).stderr.splitlines()[-1]


def test_with_weights_in_a_folder_no_process_opens_a_connection(study):
    assert (study.parent / "watch/connections").read_text() == ""


def test_no_name_path_or_picture_reaches_mlflow_or_the_bundle(study, bundle):
    stored = (
        files_of(study / "mlruns")
        | files_of(bundle)
        | {"store": (study / "mlflow.db").read_bytes()}
    )
    for name, content in stored.items():
        assert b"plantedname" not in content.lower(), name
        assert b"labels.csv" not in content or "code" in name.parts, name
        assert not str(name).endswith((".png", ".jpg", ".pkl"))
        if str(name).endswith((".svg", ".yaml", ".lock", ".json", ".txt", ".md")):
            assert b"elsewhere" not in content and str(study.parent).encode() not in content, name
    assert {path.suffix for path in files_of(bundle)} == {".json", ".onnx", ".safetensors"}
    assert "Plantedname" in (study / "outputs/report/report.html").read_text()


def test_a_second_repro_does_nothing_and_a_change_retrains_one_member(copy):
    before = len(runs_of(copy))
    printed = command("dvc", "repro", cwd=copy).stdout
    assert "Stage 'train' didn't change" in printed
    assert (len(runs_of(copy)), len(lesionboard.models(copy))) == (before, 1)
    assert "oof_auc" in command("dvc", "metrics", "show", cwd=copy).stdout
    assert "index.html" in command("dvc", "plots", "show", cwd=copy).stdout

    assert (
        "Trained 1 of 3 members: frozen."
        in cli("run", copy, "--set", "members.frozen.head=svm").stderr
    )
    assert [version.aliases for version in lesionboard.models(copy)] == [
        ["champion"],
        ["challenger"],
    ]
    members = [run for run in runs_of(copy) if run.data.tags["kind"] == "member"]
    trainers = {run.info.run_name: run.info.run_id for run in members[3:]}
    assert {run.info.run_name: run.data.tags.get("trained_in") for run in members[:3]} == {
        "frozen": None,
        "tuned": trainers["tuned"],
        "shape": trainers["shape"],
    }


def test_test_labels_change_nothing_in_the_bundle_and_the_seed_decides_all(copy, bundle):
    data = detach(copy)
    tested = {case.image for case, _ in Study(copy).held_out()["test"]}
    other = {"benign": "malignant", "malignant": "benign"}
    rows = read_rows(data / "labels.csv")
    write_rows(
        data / "labels.csv",
        [row | {"label": other[row["label"]]} if row["image"] in tested else row for row in rows],
    )
    shutil.rmtree(copy / "outputs/trained")
    shutil.rmtree(copy / ".cache/tasks")
    before = json.loads((copy / "metrics.json").read_text())

    after = lesionboard.run(copy).metrics()
    assert files_of(copy / "outputs/bundle") == files_of(bundle)
    assert after["test_auc"] == pytest.approx(1 - before["test_auc"])
    assert len(lesionboard.models(copy)) == 1


def test_new_and_changed_data_arrives_and_no_patient_changes_sides(copy, source, tmp_path):
    own = shutil.copytree(source, tmp_path / "own")
    added = read_rows(lesion_set(own, 5, first=60))
    write_rows(own / "labels.csv", read_rows(source / "labels.csv") + added)
    save(own / added[0]["image"].replace("P060", "Plantedname000"), picture(1, (64, 64)))
    ledger, untouched = read_rows(copy / "outputs/ledger.csv"), files_of(own)
    settings = [f"data.train.source={own}/labels.csv", "members.tuned=null", "members.frozen=null"]
    printed = cli(
        "run", copy, *(word for setting in settings for word in ("--set", setting))
    ).stderr
    assert (
        "2 file(s) changed, 20 file(s) added" in printed
        or "20 file(s) added, 2 file(s) changed" in printed
    )
    assert "Trained 1 of 1" in printed
    assert read_rows(copy / "outputs/ledger.csv")[: len(ledger)] == ledger
    assert files_of(own) == untouched
    first, second = lesionboard.models(copy)
    assert first.tags["test_hash"] != second.tags["test_hash"]
    assert "Versions scored on these test cases, up to this one: 2" in second.card
    report = (copy / "outputs/report/report.html").read_text()
    assert "one member learnt" in report
    assert not any(words in report for words in ("candidates", "cheapest", "best single member"))


def test_a_fresh_clone_pulls_and_serves(copy, source, tmp_path):
    detach(copy)
    command("dvc", "remote", "add", "-d", "shelf", tmp_path / "remote", cwd=copy)
    command("git", "add", ".", cwd=copy)
    command("git", "commit", "-m", "Run", cwd=copy)
    command("dvc", "push", cwd=copy)
    command("git", "clone", copy, clone := tmp_path / "clone")
    command("dvc", "pull", cwd=clone)
    assert files_of(clone / "data") == files_of(copy / "data")
    row = read_rows(source / "labels.csv")[0]
    answers = [
        lesionboard.load(each).predict(source / row["image"], mask=source / row["mask"])
        for each in (clone, copy)
    ]
    assert answers[0] == answers[1]
    cli("stage", "code", cwd=clone)
    assert (clone / "outputs/code.txt").read_text() == (copy / "outputs/code.txt").read_text()


@pytest.mark.slow
def test_a_moved_study_serves_and_experiments_log_to_its_store(copy, tmp_path):
    assert lesionboard.load(copy).version == "1"
    moved = copy.rename(tmp_path / "moved on")
    assert lesionboard.load(moved).folder.is_relative_to(moved)
    command("git", "add", ".", cwd=moved)
    command("git", "commit", "-m", "Run", cwd=moved)
    settings = "-S", "members.shape.head=svm", "-S", "ensemble.rank_by=accuracy"
    command("dvc", "exp", "run", "--temp", "--name", "with-svm", *settings, cwd=moved)

    def experiment():
        return next(run for run in runs_of(moved) if run.info.run_name == "with-svm").data

    wait_until(lambda: "dvc.commit" in experiment().tags, 30)
    refs = command("git", "show-ref", "with-svm", cwd=moved).stdout
    assert experiment().tags["dvc.commit"] == refs.split()[0]
    assert experiment().params["members.shape.head"] == "svm"
    assert len(lesionboard.models(moved)) == 1
    command("dvc", "exp", "apply", "with-svm", cwd=moved)
    assert lesionboard.models(moved)[1].aliases == ["challenger"]
    assert not copy.exists()
    with closing(sqlite3.connect(moved / "mlflow.db")) as database:
        assert all(
            uri.startswith(moved.as_uri())
            for (uri,) in database.execute("SELECT artifact_uri FROM runs")
        )


def test_mlflow_run_adopts_its_run_as_the_parent(copy):
    command("mlflow", "run", ".", "--env-manager", "local", cwd=copy)
    runs = MlflowClient(f"sqlite:///{copy}/mlflow.db").search_runs(["0"])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert (parent.info.status, len(runs) > 5, "test_auc" in parent.data.metrics) == (
        "FINISHED",
        True,
        True,
    )


def test_all_bad_files_are_named_before_training(copy):
    data = detach(copy)
    (data / "images/Plantedname003-0.png").write_text("corrupt")
    (data / "images/Plantedname004-1.png").unlink()
    failed = cli("run", copy, ok=False).stderr
    assert all(
        text in failed for text in ("003-0.png: the image is not PNG", "004-1.png does not exist")
    )
    assert "Traceback" not in failed and "Train" not in failed


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        (slice(0, None, 2), {}, "only one class"),
        (slice(0, 8), {}, "Too few training patients for 5 folds"),
        (
            slice(None),
            {"members": {"a": {"kind": "frozen", "backbone": "resnet81.a1_in1k"}}},
            "did you mean",
        ),
        (
            slice(None),
            {"members": {"a": {"kind": "frozen", "backbone": "test_vit.r160_in1k"}}},
            "Cannot load the weights",
        ),
    ],
)
def test_what_cannot_be_trained_is_named(rows, settings, cause, tmp_path):
    sheet = lesion_set(tmp_path / "data", 24, views=1)
    write_rows(sheet, read_rows(sheet)[rows])
    lesionboard.init(tmp_path / "study", sheet, settings=settings)
    failed = cli(
        "run", tmp_path / "study", ok=False, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path)
    ).stderr
    assert cause in failed.splitlines()[-1]
    assert "Traceback" not in failed

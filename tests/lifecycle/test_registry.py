import json
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from builders import cli, command, lesion_set, read_rows, write_rows
from mlflow import MlflowClient

import lesionboard
from lesionboard.blobs import Blobs
from lesionboard.errors import ModelError
from lesionboard.inference.manifest import read_manifest, write_bundle
from lesionboard.inference.steps.step import step
from lesionboard.lifecycle.models import open_registry
from lesionboard.tracking.packaging import log_model
from lesionboard.tracking.registry import Registry
from lesionboard.tracking.runs import single_run
from lesionboard.tracking.store import Store


def champion(study):
    return lesionboard.load(study).version


def add_backwards_version(study, folder):
    """The champion with its two classes swapped."""
    registry, _ = open_registry(study)
    old, blobs = read_manifest(study / "outputs/bundle"), Blobs(folder / "blobs")
    swap = blobs.put(step("columns", index=[1, 0]).to_bytes())
    manifest = old.model_copy(
        update={"decision": old.decision.model_copy(update={"calibration": swap})}
    )
    write_bundle(folder, manifest, [Blobs(study / "outputs/bundle/blobs")])
    with single_run(registry.store, registry.name, "test", {}, {}) as run:
        log_model(registry.store, run, folder)
        registry.assign_alias(registry.add(run, "", {}))


def test_versions_share_equal_files_and_each_stays_whole(copy, source, tmp_path):
    def on_disk():
        files = (path.stat() for path in (copy / "mlruns").rglob("*") if path.is_file())
        return sum({status.st_ino: status.st_size for status in files}.values())

    row, before = read_rows(source / "labels.csv")[0], on_disk()
    (first,) = (copy / "mlruns").glob("*/*/artifacts/model")
    add_backwards_version(copy, tmp_path / "backwards")
    assert on_disk() - before < 100_000 < before / 10
    shutil.rmtree(first)
    lesionboard.export(copy, tmp_path / "second", version=2)
    ours, expected = (
        lesionboard.load(tmp_path / name).predict(source / row["image"], mask=source / row["mask"])
        for name in ("second", "backwards")
    )
    assert ours.probabilities == expected.probabilities


def test_promotion_refuses_a_worse_model_or_an_unfair_comparison(copy, source, tmp_path):
    add_backwards_version(copy, tmp_path / "backwards")
    assert (
        "it is worse: against version 1 on 12 held-out patients, AUC by lesion changes by -"
        in cli("promote", copy, ok=False).stderr
    )
    training = write_rows(
        source.parent / "source" / "few.csv", read_rows(source / "labels.csv")[:30]
    )
    with pytest.raises(ModelError, match="fair comparison needs 10 patients"):
        lesionboard.promote(copy, data=training)
    training.unlink()
    assert champion(copy) == "1"

    lesionboard.promote(copy, force="a drill")
    assert champion(copy) == "2"
    assert "Forced: a drill" in lesionboard.models(copy)[1].tags["promotion"]
    assert lesionboard.promote(copy, version=1).comparison.auc.value > 0.5
    assert [lesionboard.rollback(copy), lesionboard.rollback(copy)] == ["2", "1"]
    with pytest.raises(ModelError, match="no earlier champion"):
        lesionboard.rollback(copy)

    MlflowClient(f"sqlite:///{copy}/mlflow.db").set_registered_model_alias(
        "étude-du-sein", "champion", "2"
    )
    assert champion(copy) == "2"
    assert lesionboard.rollback(copy) == "1"


def test_recalibration_follows_a_new_hospitals_prevalence(copy, tmp_path):
    sheet = lesion_set(tmp_path / "new", 60, views=1, first=700)
    rows = read_rows(sheet)
    write_rows(
        sheet,
        [
            row | {"label": "malignant"} if number % 4 == 0 else row
            for number, row in enumerate(rows)
        ],
    )
    assert lesionboard.recalibrate(copy, sheet, sensitivity=0.95) == "2"
    lesionboard.export(copy, tmp_path / "new-bundle", version="challenger")
    means = []
    for model in (copy, tmp_path / "new-bundle"):
        lesionboard.predict(model, sheet, tmp_path / "out.csv")
        answers = read_rows(tmp_path / "out.csv")
        means.append(np.mean([float(answer["p_malignant"]) for answer in answers]))
    assert means[0] < 0.62 < means[1]
    assert (
        np.mean(
            [
                a["above_threshold"] == "True"
                for a, r in zip(answers, read_rows(sheet), strict=True)
                if r["label"] == "malignant"
            ]
        )
        >= 0.93
    )
    assert lesionboard.recalibrate(copy, sheet, sensitivity=0.95) == "2"


def test_an_export_runs_without_the_training_stack(study, source, tmp_path):
    cli("export", study, "--out", tmp_path / "bundle")
    assert (
        "Versions scored on these test cases by now: 1" in (tmp_path / "bundle/card.md").read_text()
    )
    script = (
        "import sys, lesionboard, lesionboard.serving.server; lesionboard.predict(*sys.argv[1:]);"
        "print(sorted({'torch', 'mlflow', 'sklearn', 'dvc', 'pandas', 'albumentations'} & "
        "sys.modules.keys()))"
    )
    assert (
        command(
            sys.executable, "-c", script, tmp_path / "bundle", source, tmp_path / "out.csv"
        ).stdout
        == "[]\n"
    )
    assert len(read_rows(tmp_path / "out.csv")) == 120
    (listed,) = json.loads(cli("models", study, "--json").stdout)
    assert listed["aliases"] == ["champion"] and float(listed["tags"]["latency_ms"]) > 0


def test_versions_are_read_through_every_page(copy, monkeypatch):
    registry, _ = open_registry(copy)
    for _ in range(6):
        registry.add(registry.get("1").run_id, "", {})
    search = registry.client.search_model_versions
    monkeypatch.setattr(
        registry.client, "search_model_versions", lambda *a, **k: search(*a, max_results=2, **k)
    )
    assert [version.version for version in registry.versions()] == list("1234567")


def test_after_a_move_no_cell_of_mlflows_database_names_the_old_folder(tmp_path):
    """It fails when MLflow keeps a location in a table or column that `relocate` does not know."""
    (old := tmp_path / "before-the-move").mkdir()
    store = Store(old)
    run = store.client.create_run(experiment := store.experiment("any")).info
    store.client.create_logged_model(experiment, source_run_id=run.run_id)
    Registry(store, "any").add(run.run_id, "", {})
    new = shutil.copytree(old, tmp_path / "new")
    Store(new)
    with closing(sqlite3.connect(new / "mlflow.db")) as database:
        assert [line for line in database.iterdump() if old.name in line] == []

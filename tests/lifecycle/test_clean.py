"""`clean` frees space, and every version and commit stays whole."""

import os
import shutil

import pytest
from builders import NAME, cli, command, files_of
from dvc.repo import Repo
from filelock import FileLock
from mlflow import MlflowClient

import lesionboard
from lesionboard.files import bytes_used
from lesionboard.study import disk


def test_clean_keeps_what_versions_and_commits_need(copy, tmp_path):
    first = files_of(copy / "outputs/bundle")
    lesionboard.run(copy, settings={"members.tuned": None})
    (copy / "notes.bin").write_bytes(os.urandom(300_000))
    with Repo(str(copy)) as repo:
        repo.add(str(copy / "notes.bin"))
    for name in ("notes.bin", "notes.bin.dvc"):
        (copy / name).unlink()
    before, trained = bytes_used(copy), bytes_used(copy / "outputs/trained")

    printed = cli("clean", copy).stdout
    assert float(printed.split()[1]) == pytest.approx((before - bytes_used(copy)) / 1e6, abs=0.3)
    assert "0.3 MB of files in DVC's cache" in printed and "decoded images" in printed
    assert bytes_used(copy / "outputs/trained") < trained
    with Repo(str(copy)) as repo:
        assert not repo.status([f"{copy}/dvc.yaml:train"])
    assert sum(lesionboard.clean(copy).values()) < 10_000

    lesionboard.export(copy, tmp_path / "first", version=1)
    assert first.items() <= files_of(tmp_path / "first").items()
    commit = lesionboard.models(copy)[0].tags["commit"]
    command("dvc", "get", copy, "outputs/bundle", "--rev", commit, "-o", tmp_path / "old", cwd=copy)
    assert files_of(tmp_path / "old") == first
    (copy / "outputs/members.json").unlink()
    retrained = command("dvc", "repro", "--force", "--single-item", "train", cwd=copy)
    assert "Trained 0 of 2 members" in retrained.stderr


def test_only_a_deleted_versions_model_is_removed(copy):
    (model,) = copy.glob("mlruns/*/*/artifacts/model")
    unknown = shutil.copytree(model, model.parents[2] / ("0" * 32) / "artifacts/model")
    lesionboard.clean(copy)
    assert (model / "MLmodel").samefile(unknown / "MLmodel")
    MlflowClient(f"sqlite:///{copy}/mlflow.db").delete_model_version(NAME, "1")
    lesionboard.clean(copy)
    assert not model.exists() and (unknown / "MLmodel").exists()


def test_a_cache_that_other_projects_may_share_is_left_alone(copy, tmp_path):
    shared = (copy / ".dvc/cache").rename(tmp_path / "shared")
    (copy / ".dvc/config.local").write_text(f"[cache]\n    dir = {shared}\n")
    (foreign := shared / "files/md5/00" / ("0" * 30)).parent.mkdir(exist_ok=True)
    foreign.write_text("another project's")
    lesionboard.clean(copy)
    assert foreign.exists()


def test_clean_prints_no_warning_of_dvcs(copy):
    assert "WARNING" not in cli("clean", copy).stderr


def test_clean_is_refused_during_a_run_and_outside_a_study(copy, tmp_path):
    with FileLock(copy / ".cache/run.lock"):
        assert "Another run" in cli("clean", copy, ok=False).stderr
    assert any((copy / ".cache/scans").iterdir())
    assert "not a study" in cli("clean", tmp_path, ok=False).stderr


@pytest.mark.parametrize("user", [0, 1000])
def test_large_images_share_dvcs_copy_where_it_is_protected(copy, monkeypatch, user):
    monkeypatch.setattr(disk, "SHARED_FROM", 1000)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    data, before = copy / "data", files_of(copy / "data")
    with Repo(str(copy)) as repo:
        disk.share_large_images(repo)
        assert not repo.status([str(copy / "data.dvc")])
    linked = {file for file in data.rglob("*.*") if file.stat().st_nlink > 1}
    assert linked == (set(data.glob("*/images/*.png")) if user else set())
    assert not any(file.stat().st_mode & 0o222 for file in linked)
    assert files_of(data) == before

"""The store takes any path and name, and what it registers is on the disk."""

import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from lesionboard.files import atomic
from lesionboard.tracking.registry import Registry
from lesionboard.tracking.runs import RunLog, single_run
from lesionboard.tracking.store import Store

AWKWARD = ["a%20b", "why?", "no#1", 'it\'s "so"', "100% [a]+b;c&d", "a%2Fb%25"]


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores") / "it's%20new?#"
    folder.mkdir()
    with chdir(folder):
        Store(folder)
    assert list(folder.parent.iterdir()) == [folder]
    return folder


@pytest.fixture
def flushed(monkeypatch):
    """The inodes that were synced to the disk."""
    inodes = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: inodes.add(os.fstat(descriptor).st_ino))
    return inodes


def registered_file(store):
    registry = Registry(store, "cnn+shape")
    with single_run(store, registry.name, "test", {}, {}) as run:
        store.client.log_text(run, "weights", "model/artifacts/file.txt")
    registry.add(run, "", {})
    (version,) = registry.versions()
    return store.download(f"{version.source}/artifacts", Path()) / "file.txt"


@pytest.mark.parametrize("name", AWKWARD)
def test_everything_stays_in_a_folder_with_an_awkward_name(name, empty, tmp_path):
    folder = shutil.copytree(empty, tmp_path / name)
    file = registered_file(Store(folder))
    assert file.is_relative_to(folder) and file.read_text() == "weights"
    assert list(tmp_path.iterdir()) == [folder]


def test_any_name_can_be_logged(empty, tmp_path):
    store = Store(shutil.copytree(empty, tmp_path / "store"))
    names = ["cnn+shape", "cnn_shape", "cnn&shape", "a//b/../c", "..", "(é, 50%)", "x" * 300]
    log = RunLog(store, "cnn+shape", "result")
    log.start(key := "it's", "+" * 9000, {}, None)
    log.write(key, {name: name for name in names}, dict.fromkeys(names, 1), {"a+b": [1, 2]})
    logged = store.client.get_run(log.run_id(key)).data
    assert sorted(logged.params.values()) == sorted(names)
    assert logged.params["cnn_shape"] == "cnn_shape"
    assert len(logged.metrics) == len(names) + 1


def test_a_versions_files_and_folders_reach_the_disk(empty, tmp_path, flushed):
    folder = shutil.copytree(empty, tmp_path / "store")
    file = registered_file(Store(folder))
    assert {p.stat().st_ino for p in (file, *file.parents) if p.is_relative_to(folder)} <= flushed


def test_only_a_durable_write_waits_for_the_disk(tmp_path, flushed):
    with atomic(tmp_path / "cached") as scratch:
        scratch.touch()
    assert not flushed
    with atomic(tmp_path / "ledger", durable=True) as scratch:
        scratch.touch()
    assert {(tmp_path / "ledger").stat().st_ino, tmp_path.stat().st_ino} <= flushed

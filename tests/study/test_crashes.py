"""Runs that are killed, run out of disk, or meet another."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from builders import cli, command, descendants, files_of, runs_of, started, wait_until

import lesionboard
from lesionboard.lifecycle.models import open_registry

# Each stage, and the latest moment after its start that is drawn. That reaches into DVC's own
# writing after the stage.
STAGES = {
    "code": 0.3,
    "ingest": 1.2,
    "audit": 1,
    "split": 1,
    "plan": 3,
    "train": 16,
    "ensemble": 3.5,
    "evaluate": 3.5,
    "report": 4,
    "register": 6,
}
BLOWS = 5


def reached(process, stage):
    later = list(STAGES)[list(STAGES).index(stage) :]
    lines = descendants(process).values()
    return any(line.endswith(f"stage {name}") for line in lines for name in later)


def strike(folder, draw, blow):
    """Interrupt a run at random moments, in order. Gives how many blows landed before it ended."""
    stages = draw.choices(list(STAGES), [span**0.5 for span in STAGES.values()], k=BLOWS)
    for count, stage in enumerate(sorted(stages, key=list(STAGES).index)):
        run = started("lesionboard", "run", folder)
        wait_until(lambda run=run, stage=stage: run.poll() is not None or reached(run, stage))
        time.sleep(draw.uniform(0, STAGES[stage]))
        if run.poll() is None:
            blow(run)
        printed = run.communicate()[0]
        assert "Traceback" not in printed, printed
        if run.returncode == 0:
            return count
        assert run.returncode == -signal.SIGKILL or "disk" in printed.splitlines()[-1], printed
    return BLOWS


def assert_ends_like(folder, study, parents=1):
    cli("run", folder)
    assert files_of(folder / "outputs/bundle") == files_of(study / "outputs/bundle")
    for name in ("outputs/predictions.csv", "outputs/ledger.csv", "metrics.json"):
        assert (folder / name).read_bytes() == (study / name).read_bytes()
    assert {run.info.status for run in runs_of(folder)} == {"FINISHED"}
    assert len(runs_of(folder)) == parents * len(runs_of(study))
    (version,) = lesionboard.models(folder)
    assert version.aliases == ["champion"]
    assert version.run_id in {run.info.run_id for run in runs_of(folder)}
    assert files_of(lesionboard.load(folder).folder) == files_of(study / "outputs/bundle")
    assert json.loads(command("dvc", "status", "--json", cwd=folder).stdout).keys() == {
        "code",
        "register",
    }
    assert not list((folder / "outputs").rglob(".partial-*"))


@pytest.mark.slow
@pytest.mark.parametrize("kills", [1, 20])
def test_a_killed_run_ends_like_an_unbroken_one(kills, new_study, study, tmp_path):
    draw = random.Random(kills)

    def kill(run):
        others = descendants(run)
        # As a scheduler kills a whole job, or as the kernel does when it picks one process.
        (os.killpg if draw.random() < 0.6 else os.kill)(run.pid, signal.SIGKILL)
        wait_until(lambda: not any(map(alive, others)), 20)

    while kills > 0:
        folder = new_study(tmp_path / f"study-{draw.random()}")
        kills -= strike(folder, draw, kill)
        assert_ends_like(folder, study)


def alive(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_run_that_fills_its_disk_says_so_and_goes_on_later(seed, new_study, study, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "none", tmp_path]).returncode:
        pytest.skip("mounting a small disk needs root")

    def fill(run):
        while run.poll() is None:
            with suppress(OSError), open(tmp_path / "filler", "ab", buffering=0) as filler:
                filler.write(bytes(max(shutil.disk_usage(tmp_path).free, 1)))
            time.sleep(0.01)
        (tmp_path / "filler").unlink()

    try:
        folder = new_study(tmp_path / "study")
        assert strike(folder, random.Random(seed), fill) > 0
        assert_ends_like(folder, study)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path])


def test_what_a_crash_leaves_of_dvc_is_mended(copy, study):
    lock = copy / "dvc.lock"
    lock.write_bytes(lock.read_bytes().partition(b"outs:")[0] + b"ou")
    (copy / ".dvc/tmp/rwlock").write_text('{"write": {"out')
    assert_ends_like(copy, study, parents=2)


def test_a_version_that_never_got_its_alias_gets_it(copy):
    registry, _ = open_registry(copy)
    first = registry.get("1")
    registry.add(first.run_id, "", first.tags)
    registry.client.delete_model_version_tag(registry.name, "1", "bundle")
    cli("stage", "register", cwd=copy)
    assert [version.aliases for version in registry.versions()] == [["champion"], ["challenger"]]


@pytest.mark.slow
def test_a_second_run_is_turned_away_and_harms_nothing(copy, study):
    shutil.rmtree(copy / "outputs/trained")
    first = started("lesionboard", "run", copy)
    wait_until(lambda: reached(first, "train"))
    before = (copy / "params.yaml").read_bytes()
    assert "Another run is using" in cli("run", copy, "--set", "seed=5", ok=False).stderr
    assert "is busy" in command("dvc", "repro", cwd=copy, ok=False).stderr
    assert (first.wait(), (copy / "params.yaml").read_bytes()) == (0, before)
    assert_ends_like(copy, study, parents=2)

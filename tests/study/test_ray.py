"""`executor: ray`, on real clusters that listen on loopback only."""

import ipaddress
import json
import sys
from contextlib import suppress

import psutil
import pytest
from builders import cli, command, descendants, read_rows, runs_of, started, wait_until, watched

import lesionboard
from lesionboard.tasks.cluster import private_ray

pytest.importorskip("ray")


def exposed(processes):
    """The addresses, other than loopback, that the processes listen on or are connected to."""
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            sockets = [s for s in process.net_connections("tcp") if s.status != "CLOSE"]
            found |= {
                end.ip.removeprefix("::ffff:") for s in sockets for end in (s.laddr, s.raddr) if end
            }
    return {address for address in found if not ipaddress.ip_address(address).is_loopback}


def assert_same_result(folder, study):
    ours, theirs = (read_rows(each / "outputs/predictions.csv") for each in (folder, study))
    assert [float(row["p_benign"]) for row in ours] == pytest.approx(
        [float(row["p_benign"]) for row in theirs], abs=1e-3
    )
    tasks = [
        {path.name for path in (each / "outputs/trained/tasks").iterdir()}
        for each in (folder, study)
    ]
    runs = [
        sorted((r.data.tags["kind"], r.info.status) for r in runs_of(each))
        for each in (folder, study)
    ]
    tuned = next(run for run in runs_of(folder) if run.info.run_name == "tuned")
    assert "fold3_held_out_auc" in tuned.data.metrics
    assert tasks[0] == tasks[1] and runs[0] == runs[1]
    assert lesionboard.models(folder)[0].aliases == ["champion"]


@pytest.mark.slow
def test_two_nodes_give_the_local_result_though_a_worker_is_killed(
    two_nodes, new_study, study, tmp_path
):
    # The study's paths are relative, and the nodes run elsewhere, so they cannot read its disk.
    (nodes, variables, scratch), folder = two_nodes, new_study(tmp_path / "study", executor="ray")
    run = started("lesionboard", "run", folder, **variables)

    def training():
        assert run.poll() is None, run.stdout.read()
        return [p for p, line in descendants(nodes).items() if line.startswith("ray::_run_trunk")]

    wait_until(training)
    training()[0].kill()
    assert not exposed([*descendants(run), *descendants(nodes)])
    printed = run.communicate()[0]
    assert run.returncode == 0, printed
    assert_same_result(folder, study)
    assert not list(scratch.glob("lesionboard-task-*"))


@pytest.mark.slow
def test_without_an_address_it_starts_a_private_cluster(new_study, study, tmp_path):
    folder = new_study(tmp_path / "study", executor="ray")
    run, seen = started("lesionboard", "run", folder, **watched(tmp_path / "watch")), set()

    def finished():
        seen.update(exposed(descendants(run)))
        return run.poll() is not None

    wait_until(finished, 300)
    assert run.returncode == 0, run.stdout.read()
    sought = (tmp_path / "watch/connections").read_text().splitlines()
    assert not seen and all("127.0.0.1" in line or "localhost" in line for line in sought), sought
    assert_same_result(folder, study)


@pytest.mark.slow
def test_a_budget_counts_the_clusters_cores_and_gpus(two_nodes, copy):
    settings = "--set", "executor=ray", "--set", "budget_minutes=30"
    printed = cli("run", copy, *settings, **two_nodes[1]).stderr
    assert "on a cluster of 2 core(s) and 1 GPU(s)" in printed


def test_an_address_that_cannot_supply_the_data_is_named(copy):
    settings = "--set", "executor=ray", "--set", "members.shape.head=svm"
    assert (
        "must be a node"
        in cli("run", copy, *settings, ok=False, RAY_ADDRESS="ray://127.0.0.1:1").stderr
    )


SEES_ITS_GPU = """
import json, os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import ray
from lesionboard.members.workspace import Workspace
from lesionboard.tasks.cluster import Cluster
from lesionboard.tasks.task import make_task

def note(work, out, number):
    first = os.environ.setdefault("FIRST_GPU", now := os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    (out / "seen").write_text(json.dumps([first, now]))
    __import__("time").sleep(0.2 * (number % 3))

root = Path(sys.argv[1])
ray.init(num_cpus=3, num_gpus=int(sys.argv[2]), include_dashboard=False)
cluster = Cluster(Workspace(root, root), ThreadPoolExecutor(4))
tasks = [make_task(note, (n,), root, "", 1, accelerated=n > 2) for n in range(12)]
for done in list(map(cluster.submit, tasks)):
    done.result()
print(json.dumps([json.loads((task.folder / "seen").read_text()) for task in tasks]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("gpus", [1, 2])
def test_no_worker_is_given_another_gpu_than_its_first(gpus, tmp_path):
    printed = command(sys.executable, "-c", SEES_ITS_GPU, tmp_path, gpus, **private_ray(tmp_path))
    seen = json.loads(printed.stdout.splitlines()[-1])
    assert all(first == now for first, now in seen)
    assert {now for _, now in seen[3:]} == set(map(str, range(gpus)))

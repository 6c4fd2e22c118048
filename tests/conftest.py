import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from browser import chromium
from builders import NAME, TINY, cli, descendants, lesion_set, started, watched
from hypothesis import settings

import lesionboard

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
os.environ.pop("MLFLOW_TRACKING_URI", None)

VIEW = {"kind": "lesion", "size": 32}
MEMBERS = {
    "tuned": {
        "kind": "finetune",
        "backbone": TINY,
        "view": VIEW,
        "tuned_stages": 2,
        "epochs": 3,
        "augmented_copies": 1,
    },
    "frozen": {"kind": "frozen", "backbone": TINY, "view": VIEW},
    "shape": {"kind": "shape"},
}
# `ray start` refuses to add a node on loopback. The GPU is only a label, which draws the networks.
TWO_NODES = """
import signal
from ray.cluster_utils import Cluster
cluster = Cluster()
for gpus in (0, 1):
    cluster.add_node(num_cpus=1, num_gpus=gpus, object_store_memory=2**27, include_dashboard=False)
print(cluster.address, flush=True)
signal.pause()
"""


@pytest.fixture(scope="session")
def weights_dir(tmp_path_factory):
    """Random weights under the tiny network's name, so that no test needs a download."""
    import timm
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    save_file(
        timm.create_model(TINY, zero_init_last=False).state_dict(), folder / f"{TINY}.safetensors"
    )
    return folder


@pytest.fixture(scope="session")
def study_settings(weights_dir):
    return {
        "name": NAME,
        "members": MEMBERS,
        "finder": None,
        "split.folds": 3,
        "weights_dir": weights_dir,
        "ensemble.min_size": 3,
    }


@pytest.fixture(scope="session")
def new_study(tmp_path_factory, study_settings):
    """Creates studies that are all alike, on patients with a planted name."""
    root = tmp_path_factory.mktemp("studies")
    sheet = lesion_set(root / "source", 60, prefix="Plantedname")
    external = lesion_set(root / "elsewhere", 24, views=1, first=500)

    def create(folder, **changes):
        return lesionboard.init(
            root / folder, sheet, external=external, settings=study_settings | changes
        )

    return create


@pytest.fixture(scope="session")
def study(new_study):
    """A study that has run once, at an awkward path, with its connections noted. Never change it."""
    folder = new_study("étude du sein")
    cli("run", folder, **watched(folder.parent / "watch"))
    return folder


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "copy")


@pytest.fixture(scope="session")
def source(study):
    return study.parent / "source"


@pytest.fixture(scope="session")
def bundle(study):
    return study / "outputs" / "bundle"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def two_nodes():
    """Their process, the variables that reach them, and their folder for scratch files."""
    pytest.importorskip("ray")
    from lesionboard.tasks.cluster import private_ray

    # A short path, as Ray puts Unix sockets there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        variables = private_ray(Path(scratch))
        nodes = started(sys.executable, "-c", TWO_NODES, **variables, TMPDIR=scratch)
        try:
            printed = [""]
            while not printed[-1].startswith("127.0.0.1:"):
                printed.append(nodes.stdout.readline())
                assert printed[-1], printed
            yield nodes, variables | {"RAY_ADDRESS": printed[-1].strip()}, Path(scratch)
        finally:
            for process in [*descendants(nodes), nodes]:
                with suppress(psutil.Error):
                    process.kill()
            nodes.wait()

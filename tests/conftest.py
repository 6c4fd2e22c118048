import os
import shutil

import pytest
from builders import TINY, cli, lesion_set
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
def study(tmp_path_factory, weights_dir):
    """A study that has run once, at an awkward path, on patients with a planted name. Never change it."""
    root = tmp_path_factory.mktemp("studies")
    sheet = lesion_set(root / "source", 60, prefix="Plantedname")
    external = lesion_set(root / "elsewhere", 24, views=1, first=500)
    folder = root / "étude du sein"
    chosen = {
        "members": MEMBERS,
        "split.folds": 3,
        "weights_dir": weights_dir,
        "ensemble.min_size": 3,
    }
    lesionboard.init(folder, sheet, external=external, settings=chosen)
    cli("run", folder)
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

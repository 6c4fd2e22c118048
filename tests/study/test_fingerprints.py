"""No result outlives the weights, precision, libraries or order that made it."""

import hashlib
import shutil
from importlib import metadata

import pytest
from builders import cases_of, lesion_set

from lesionboard import versioning
from lesionboard.learners.networks import provenance
from lesionboard.members.trained import Schedule
from lesionboard.stages import code
from lesionboard.study.outputs import Cases, Placed, Study

BACKBONE = "resnet18.a1_in1k"  # its sizes are counted already, so no network is built
NETWORK = f"  network: {{kind: frozen, backbone: {BACKBONE}}}\n"
SHAPE = "  shape: {kind: shape}\n"
PARAMS = "name: a\ndata: {simulated_patients: 8}\nweights_dir: weights\nmembers:\n"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "study"
    (root / "weights").mkdir(parents=True)
    (root / f"weights/{BACKBONE}.safetensors").write_bytes(b"1" * 1000)
    (root / "params.yaml").write_text(PARAMS + NETWORK + SHAPE)
    cases = cases_of(lesion_set(tmp_path / "data", 4, views=1))
    Study(root).write("cases.json", Cases(cases, [], []))
    Study(root).write("split.json", Placed([0, 0, 1, 1], [0, 1, 2, 3], [False] * 4))
    yield root
    forget()


def forget():
    """As a new process would."""
    versioning.library_version.cache_clear()
    provenance.training_precision.cache_clear()


def fingerprints(root):
    forget()
    code.run(root)
    study = Study(root)
    job = study.job([0, 1, 2, 3], ["benign", "malignant"], 0)
    members = study.params.members.items()
    return {name: Schedule.of(member, job, False).final[0].key for name, member in members} | {
        "stages": (root / "outputs/code.txt").read_text(),
        "decoding": versioning.code_hash("data"),
    }


def changed(before, root):
    return {name for name, key in fingerprints(root).items() if key != before[name]}


def test_other_weights_retrain_their_network(root):
    before = fingerprints(root)
    (root / f"weights/{BACKBONE}.safetensors").write_bytes(bytes(1000))
    assert changed(before, root) == {"stages", "network"}


def test_the_same_weights_elsewhere_retrain_nothing(root, tmp_path):
    before = fingerprints(root)
    clone = shutil.copytree(root, tmp_path / "clone", ignore=shutil.ignore_patterns(".cache"))
    (clone / "weights").rename(clone / "other")
    (clone / "params.yaml").write_text(PARAMS.replace(": weights", ": other") + NETWORK + SHAPE)
    assert not changed(before, clone)


def test_a_run_with_nothing_to_do_reads_no_weights_and_probes_no_hardware(root, monkeypatch):
    before = fingerprints(root)
    monkeypatch.delattr(hashlib, "file_digest")
    monkeypatch.delattr(provenance, "_probe_precision")
    assert not changed(before, root)


def test_another_precision_retrains_networks(root, monkeypatch):
    before = fingerprints(root)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    monkeypatch.setattr(provenance, "_probe_precision", lambda: "cuda float16")
    assert changed(before, root) == {"stages", "network"}


@pytest.mark.parametrize(
    ("library", "stale"),
    [
        ("pillow", {"stages", "network", "shape", "decoding"}),
        ("scikit-learn", {"stages", "network", "shape"}),
        ("optuna", {"stages"}),
        ("rich", set()),
    ],
)
def test_an_upgrade_redoes_what_the_library_made(root, monkeypatch, library, stale):
    before, version = fingerprints(root), metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: version(name) + "1" * (name == library))
    assert changed(before, root) == stale


def test_reordered_members_are_planned_again_but_not_trained_again(root):
    before = fingerprints(root)
    (root / "params.yaml").write_text(PARAMS + SHAPE + NETWORK)
    assert changed(before, root) == {"stages"}


@pytest.mark.parametrize("text", ["", "[", "members: 3\nweights_dir: [a]", "a: &a [*a]"])
def test_wrong_params_are_left_for_the_next_stage_to_explain(root, text):
    (root / "params.yaml").write_text(text)
    code.run(root)

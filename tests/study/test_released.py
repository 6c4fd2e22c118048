"""What an earlier release stored opens whole. Each release's code comes from git."""

import json
import subprocess

import mlflow
import pandas
import pytest
from builders import ROOT, TINY, cli, command, read_rows

import lesionboard
from lesionboard.errors import ModelError
from lesionboard.study.outputs import Study

RELEASES = [
    pytest.param("8150d81", id="bundle format 1", marks=pytest.mark.slow),
    pytest.param("1fe414f", id="bundle format 2"),
]
ZONES = {"kind": "zones", "backbone": TINY, "view": {"size": 32}, "flips": True}


@pytest.mark.parametrize("commit", RELEASES)
def test_a_released_study_predicts_the_same_and_runs_again(
    commit, study_settings, source, tmp_path
):
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this clone lacks the release's commit")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    old, release = tmp_path / "old", {"PYTHONPATH": str(tmp_path / "src")}
    if commit != "8150d81":
        members = study_settings["members"] | {"zones": ZONES}
        study_settings = study_settings | {"members": members, "ensemble.min_size": 4}
    known = {key: value for key, value in study_settings.items() if key != "finder"}
    options = [f"--set={k}={json.dumps(v, default=str)}" for k, v in known.items()]
    cli("init", old, "--data", source, *options, **release)
    cli("run", old, **release)
    cli("export", old, "--out", tmp_path / "bundle", **release)
    cli("predict", old, source, "--out", tmp_path / "then.csv", **release)
    ledger = (old / "outputs/ledger.csv").read_bytes()

    then = [float(row["p_benign"]) for row in read_rows(tmp_path / "then.csv")]
    for model in (old, tmp_path / "bundle"):
        lesionboard.predict(model, source, tmp_path / "now.csv")
        now = [float(row["p_benign"]) for row in read_rows(tmp_path / "now.csv")]
        assert now == pytest.approx(then, abs=1e-5)
        threshold = lesionboard.load(model).manifest.decision.threshold
        for row in read_rows(tmp_path / "now.csv"):
            assert (row["prediction"] == "malignant") == (float(row["p_malignant"]) >= threshold)
    first = read_rows(source / "labels.csv")[0]
    files = pandas.DataFrame(
        [{key: (source / first[key]).read_bytes() for key in ("image", "mask")}]
    )
    stored = mlflow.pyfunc.load_model(lesionboard.models(old)[0].source)
    assert stored.predict(files).p_benign[0] == pytest.approx(then[0], abs=1e-5)
    with pytest.raises(ModelError, match="earlier release"):
        lesionboard.drift(old, source)
    with pytest.raises(ModelError, match="earlier release"):
        lesionboard.reproduce(old, tmp_path / "again")
    assert Study(old).plan.members.keys() == Study(old).trained.members.keys()
    assert lesionboard.evaluate(old, source).cases == 24  # it still knows its training pictures
    assert lesionboard.recalibrate(old, source.parent / "elsewhere") == "2"
    assert "against version 1 on 12" in lesionboard.promote(old, force="a drill").evidence
    assert lesionboard.rollback(old) == "1"
    command("dvc", "repro", cwd=old)
    assert (old / "outputs/ledger.csv").read_bytes() == ledger
    lesionboard.promote(old, force="an upgrade")
    assert lesionboard.rollback(old) == "1"

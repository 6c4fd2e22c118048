"""Nothing becomes the champion by accident."""

import json
import shutil

import pytest

import lesionboard
from lesionboard.errors import ModelError
from lesionboard.lifecycle.models import open_registry
from lesionboard.lifecycle.register import register
from lesionboard.study.outputs import Study


def aliases(study):
    return [version.aliases for version in lesionboard.models(study)]


def lose_registry(study):
    """Under a new path, since this process still has the old database open."""
    (study / "mlflow.db").unlink()
    return study.rename(study.with_name("lost"))


def promote_another(study):
    registry, _ = open_registry(study)
    registry.set_champion(registry.add(registry.get("1").run_id, "", {"bundle": "another"}))


def test_a_challenger_stays_one_when_the_registry_is_lost(copy, capsys):
    promote_another(copy)
    copy = lose_registry(copy)
    with pytest.raises(ModelError, match=r"no champion.*lesionboard promote"):
        lesionboard.load(copy)
    assert "lesionboard promote" in capsys.readouterr().err
    register(Study(copy))
    assert aliases(copy) == [["challenger"]]
    lesionboard.promote(copy)
    assert lesionboard.load(copy).version == "1"


def test_a_champion_that_was_rolled_back_to_returns(copy):
    promote_another(copy)
    lesionboard.rollback(copy)
    copy = lose_registry(copy)
    assert aliases(copy) == [["champion"]]


def test_a_study_without_the_record_gets_it_from_its_registry_and_never_guesses(copy):
    record = (copy / "champion.json").read_bytes()
    (copy / "champion.json").unlink()
    lesionboard.models(copy)
    assert (copy / "champion.json").read_bytes() == record
    (copy / "champion.json").unlink()
    copy = lose_registry(copy)
    for ignored in (".cache", "mlruns"):
        shutil.rmtree(copy / ignored)
    assert aliases(copy) == [["challenger"]]


def test_a_deleted_alias_stays_deleted(copy):
    registry, _ = open_registry(copy)
    registry.client.delete_registered_model_alias(registry.name, "champion")
    register(Study(copy))
    assert aliases(copy) == [[]]
    assert json.loads((copy / "champion.json").read_bytes()) == {registry.name: None}
    registry.assign_alias(registry.add(registry.get("1").run_id, "", {}))
    assert aliases(copy) == [[], ["challenger"]]

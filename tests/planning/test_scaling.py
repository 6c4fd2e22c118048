"""Scaling a preset down keeps what its method is about."""

import pytest

from lesionboard.members.network import NetworkMember
from lesionboard.presets import preset_names
from lesionboard.study.create import study_document
from lesionboard.study.params import assign, scaled, validate


def params(preset, *settings):
    document = study_document("any", preset)
    assign(document, ["data.simulated_patients=10", *settings])
    return scaled(validate(document))


def networks(params):
    return [member for member in params.members.values() if isinstance(member, NetworkMember)]


def architectures(params):
    return {member.backbone.partition(".")[0].removeprefix("tf_") for member in networks(params)}


@pytest.mark.parametrize("preset", preset_names())
def test_every_member_combiner_and_difference_between_networks_stays(preset):
    full, small = params(preset), params(preset, "scale=small")
    assert [name.partition("-as-")[0] for name in small.members] == list(full.members)
    assert len(architectures(small)) == len(architectures(full))
    assert small.ensemble.combiners == full.ensemble.combiners
    for before, after in zip(full.members.values(), small.members.values(), strict=True):
        assert (after.bags > 1, after.undersample) == (before.bags > 1, before.undersample)
        assert getattr(before, "head", None) in (None, getattr(after, "head", None))
        assert getattr(after, "pyramid", None) == getattr(before, "pyramid", None)


def test_the_voting_preset_has_sixteen_architectures_at_each_scale():
    full, frozen, small = (
        params("ultrasound-voting", f"scale={scale}") for scale in ("full", "frozen", "small")
    )
    assert len(architectures(small)) == 16
    assert architectures(frozen) == architectures(full) != architectures(small)
    assert {member.kind for member in networks(frozen) + networks(small)} == {"zones"}
    assert all(member.view.size % (member.patch or 1) == 0 for member in networks(small))


def test_a_stand_in_is_named_and_fusions_follow_it():
    small = params("ultrasound-fusion", "scale=small")
    assert small.members["resnet101-as-resnet18"].backbone == "resnet18.a1_in1k"
    assert "resnet101-as-resnet18" in small.members["networks-concat"].of
    assert "resnet101-as-resnet18" in small.ensemble.fixed["three-networks"].members


def test_networks_read_patches_only_where_the_cases_are_patches():
    lesions = params("ultrasound-fusion", "scale=small")
    patches = params("ultrasound-fusion", "scale=small", "data.tissue.window=56")
    assert {member.view.kind for member in networks(lesions)} == {"lesion"}
    assert {member.view.kind for member in networks(patches)} == {"sliding"}
    assert lesions.members["texture-svm"].view.kind == "sliding"


@pytest.mark.parametrize("keys", ["pretrained: false", "search: {dropout: [0.1, 0.5]}"])
def test_a_network_with_something_to_learn_is_still_tuned(keys):
    member = f"members.own={{kind: finetune, backbone: resnet18.a1_in1k, {keys}}}"
    assert params("demo", "scale=small", member).members["own"].kind == "finetune"


def test_the_users_own_weights_are_never_swapped():
    small = params("ultrasound-voting", "scale=small", "members.resnet101.backbone=resnet101.ours")
    assert small.members["resnet101"].backbone == "resnet101.ours"

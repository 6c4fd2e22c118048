"""`scale`: any preset cut down for a small machine.

Minutes of fine-tuning, shared among many networks, leave each a tiny image and a few epochs. One
frozen pass at a legible size, pooled over zones, scores better and costs less.
"""

from collections.abc import Mapping
from typing import Any, Literal

from lesionboard.members.base import Member
from lesionboard.members.finder_settings import FinderPlan, FinderSettings
from lesionboard.members.finetune import FineTuned
from lesionboard.members.frozen import Frozen
from lesionboard.members.kinds import KINDS
from lesionboard.members.network import NetworkMember
from lesionboard.members.zones import Zones

Scale = Literal["full", "frozen", "small"]

BUDGET_MINUTES = 13
FINDER_CAPS = {"steps": 300, "close_ups": 1}
PYRAMID_STEPS = 60  # a pyramid has more weights to update than the whole network below it
# No two networks of one preset share an architecture, since its ensemble lives on their differences.
STAND_INS = {
    "alexnet": "mobilenetv3_large_100.ra_in1k",
    "vgg11.tv_in1k": "resnet18.a1_in1k",
    "vgg16.tv_in1k": "resnet18.a1_in1k",
    "resnet101.tv_in1k": "resnet18.a1_in1k",
    "legacy_xception.tf_in1k": "convnext_tiny.fb_in22k_ft_in1k",
    "convnext_base.fb_in22k_ft_in1k": "convnext_tiny.fb_in22k_ft_in1k",
    "resnext101_32x8d.tv_in1k": "convnext_base.fb_in22k_ft_in1k",
    "seresnext50_32x4d.racm_in1k": "densenet201.tv_in1k",
    "seresnext101_32x4d.gluon_in1k": "vgg16.tv_in1k",
    "tf_efficientnet_b2.ns_jft_in1k": "mobilenetv3_large_100.ra_in1k",
    "tf_efficientnet_b4.ns_jft_in1k": "tf_efficientnetv2_s.in21k",
    "tf_efficientnet_b5.ns_jft_in1k": "vit_small_patch14_dinov2.lvd142m",
    "tf_efficientnet_b6.ns_jft_in1k": "vit_base_patch14_dinov2.lvd142m",
}
LARGEST_SIZES = {"lesion": 160, "patch": 160, "sliding": 96}  # a whole image keeps its size
CAPS = {
    "folds": 5,
    "trials": 16,
    "stacking_trials": 6,
    "bags": 3,
    "max_patches": 4,
    "batch_size": 16,
}


def scaled_members(
    members: Mapping[str, Member], scale: Scale, of_patches: bool
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each member's settings under its new name, and the new name for each old one.

    `of_patches` says that each case is a patch of tissue, and no lesion.
    """
    scaled, names = {}, {}
    for name, member in members.items():
        names[name] = name
        # A kind from another package may do more than its base class, and is only capped.
        if isinstance(member, FineTuned | Frozen) and member.kind in KINDS:
            if scale == "small" and (stand_in := STAND_INS.get(member.backbone)):
                member = member.model_copy(update={"backbone": stand_in, "pretrained": True})
                names[name] = f"{name}-as-{stand_in.partition('.')[0]}"
            network = _for_one_pass(member)
            member = _at_small_size(network if of_patches else _on_whole_lesion(network))
        scaled[names[name]] = capped(member.model_dump())
    for settings in scaled.values():
        if "of" in settings:
            settings["of"] = [names[name] for name in settings["of"]]
    return scaled, names


def _for_one_pass(member: FineTuned | Frozen) -> NetworkMember:
    """The member frozen and pooled over zones, unless it has layers or settings to learn."""
    if member.pretrained and not (member.search or member.architecture.pyramid):
        shared = member.model_dump(include=set(Zones.model_fields))
        return Zones.model_validate(shared | {"kind": "zones"})
    recipe: dict[str, Any] = {}
    if isinstance(member, FineTuned) and member.optimizer == "sgd":
        # The papers' learning rates suit only their long schedules.
        recipe |= {"optimizer": "adamw", "learning_rate": 1e-3, "schedule": "one_cycle"}
    if isinstance(member, FineTuned) and member.pyramid:
        recipe["max_steps"] = min(member.max_steps or PYRAMID_STEPS, PYRAMID_STEPS)
    return member.model_copy(update=recipe)


def _on_whole_lesion(member: NetworkMember) -> NetworkMember:
    """A few sliding patches sample little of a lesion and none of its rim, at a pass each."""
    if (member.view.kind, member.view.zone) != ("sliding", "lesion"):
        return member
    view = member.view.model_copy(update={"kind": "lesion", "margin": 1.5, "square": True})
    return member.model_copy(update={"view": view})


def _at_small_size(member: NetworkMember) -> NetworkMember:
    size = min(member.view.size, LARGEST_SIZES.get(member.view.kind, member.view.size))
    return member.with_size(size - size % (member.patch or 1))


def scaled_finder(finder: FinderPlan, fixed: FinderSettings) -> FinderPlan:
    """Capped in the keys that the user left open, so that the members get most of the budget."""
    caps = {key: cap for key, cap in FINDER_CAPS.items() if getattr(fixed, key) is None}
    return finder.model_copy(update={k: min(getattr(finder, k), cap) for k, cap in caps.items()})


def capped(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: capped(value) if key == "view" else min(value, CAPS[key]) if key in CAPS else value
        for key, value in settings.items()
    }

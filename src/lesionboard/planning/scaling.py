"""`scale: small`: any preset cut down for a small machine, with every method still in it."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from lesionboard.members.base import Member
from lesionboard.members.network import NetworkMember

BUDGET_MINUTES = 13
LIGHT_NETWORKS = (
    "resnet18.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0.ra_in1k",
    "tf_efficientnet_b0.ns_jft_in1k",
)
CAPS = {
    "folds": 3,
    "trials": 16,
    "stacking_trials": 6,
    "bags": 3,
    "max_patches": 4,
    "batch_size": 16,
}


def scaled_members(members: Mapping[str, Member]) -> tuple[dict[str, Any], dict[str, str]]:
    """Each member's settings under its new name, and the new name for each old one."""
    substitutes, stand_ins = cycle(LIGHT_NETWORKS), dict[str, str]()
    scaled, names = {}, {}
    for position, (name, member) in enumerate(members.items()):
        changes: dict[str, Any] = {}
        names[name] = name
        if isinstance(member, NetworkMember) and member.backbone not in LIGHT_NETWORKS:
            if member.backbone not in stand_ins:
                stand_ins[member.backbone] = (
                    next(substitutes) if member.pretrained else LIGHT_NETWORKS[1]
                )
            member = member.on_backbone(stand_ins[member.backbone])
            # A different seed keeps it distinct from other members with the same substitute
            # network.
            changes = {"seed": member.seed + position}
            names[name] = f"{name}-as-{member.backbone.partition('.')[0]}"
        # The papers' learning rates suit only their long schedules.
        if getattr(member, "optimizer", None) == "sgd":
            changes |= {"optimizer": "adamw", "learning_rate": 1e-3, "schedule": "one_cycle"}
        scaled[names[name]] = capped(member.model_dump() | changes)
    for settings in scaled.values():
        if "of" in settings:
            settings["of"] = [names[name] for name in settings["of"]]
    return scaled, names


def capped(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: capped(value) if key == "view" else min(value, CAPS[key]) if key in CAPS else value
        for key, value in settings.items()
    }

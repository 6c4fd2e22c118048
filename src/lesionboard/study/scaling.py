"""`scale: small`: any preset cut down for a small machine, with every method still in it."""

from itertools import cycle
from typing import Any

from lesionboard.members.network import NetworkMember
from lesionboard.members.zones import Zones
from lesionboard.study.params import Params, merged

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


def scaled(params: Params) -> Params:
    if params.scale == "full":
        return params
    rota, stand_ins = cycle(LIGHT_NETWORKS), dict[str, str]()
    members, names = {}, {}
    for position, (name, member) in enumerate(params.members.items()):
        changes: dict[str, Any] = {}
        names[name] = name
        if isinstance(member, NetworkMember) and member.backbone not in LIGHT_NETWORKS:
            if member.backbone not in stand_ins:
                stand_ins[member.backbone] = next(rota) if member.pretrained else LIGHT_NETWORKS[1]
            # Its own seed keeps it apart from others with the same stand-in.
            changes = {"backbone": stand_ins[member.backbone], "seed": member.seed + position}
            changes |= {"layers": None} if isinstance(member, Zones) else {}
            names[name] = f"{name}-as-{changes['backbone'].partition('.')[0]}"
        if getattr(member, "optimizer", None) == "sgd":  # the papers' rates need their many epochs
            changes |= {"optimizer": "adamw", "learning_rate": 1e-3, "schedule": "one_cycle"}
        members[names[name]] = _capped(member.model_dump() | changes)
    for settings in members.values():
        if "of" in settings:
            settings["of"] = [names[name] for name in settings["of"]]
    fixed = {
        n: {"members": [names[m] for m in f.members]} for n, f in params.ensemble.fixed.items()
    }
    changes = {
        "split": _capped(params.split.model_dump()),
        "ensemble": merged(_capped(params.ensemble.model_dump()), {"fixed": fixed}),
        "budget_minutes": params.budget_minutes or BUDGET_MINUTES,
        "defaults": {},
        "members": members,
    }
    return Params.model_validate(params.model_dump() | changes)


def _capped(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _capped(value) if key == "view" else min(value, CAPS[key]) if key in CAPS else value
        for key, value in settings.items()
    }

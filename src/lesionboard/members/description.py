"""A member in a line of words, for the plan and the report's methods."""

from lesionboard.data.views import View
from lesionboard.members.base import Member, ViewMember
from lesionboard.members.finetune import FineTuned
from lesionboard.members.frozen import Frozen
from lesionboard.members.fusion import Fusion
from lesionboard.members.head import HeadMember
from lesionboard.members.zones import Zones


def describe(member: Member) -> str:
    if isinstance(member, FineTuned):
        how = (
            f"tuned in its last {member.tuned_stages} stage(s)"
            if member.tuned_stages
            else "tuned in full"
        )
        length = (
            f"{'up to ' * bool(member.early_stopping or member.max_steps)}{member.epochs} epochs"
        )
        pyramid = f" with {member.pyramid}" * bool(member.pyramid)
        words = f"{member.backbone}{pyramid}, {how if member.pretrained else 'from scratch'} for {length}"
    elif isinstance(member, Frozen):
        words = f"{member.backbone}, frozen"
    elif isinstance(member, Zones):
        zones = {"mask": "zones of the mask", "box": "zones of the box", "none": "bands"}
        turns = f" in {member.orientations} orientations" * (member.orientations > 1)
        words = f"{member.backbone}, frozen, pooled over {zones[member.region]}{turns}"
    elif isinstance(member, Fusion):
        words = f"features of {' and '.join(member.of)}, {member.scheme.replace('_', ' ')}"
    else:
        words = f"{member.kind} features"
    details = [
        f"on {_view(member.view)}" if isinstance(member, ViewMember) else "",
        f"{member.head} head" if isinstance(member, HeadMember) else "",
        f"{member.bags} bags" * (member.bags > 1),
        "undersampled" * member.undersample,
    ]
    return ", ".join(filter(None, [words, *details]))


def _view(view: View) -> str:
    window = f"{view.window_mm:g} mm" if view.window_mm else f"{view.window}-pixel"
    what = {
        "whole": "the whole image",
        "lesion": f"the lesion's {'square' if view.square else 'box'} times {view.margin:g}",
        "patch": f"a {window} patch",
        "sliding": f"up to {view.max_patches} sliding {window} patches",
    }[view.kind]
    if view.kind == "lesion" and view.min_share:
        what += f", or {view.min_share:.0%} of the image if more,"
    what += " without its labels" * bool(view.remove_labels)
    return f"{what} at {view.size} pixels{' with the mask as a channel' * view.mask_channel}"

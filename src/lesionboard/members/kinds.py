"""The member kinds that params.yaml can name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from lesionboard.members.base import Member
from lesionboard.members.finetune import FineTuned
from lesionboard.members.frozen import Frozen
from lesionboard.members.fusion import Fusion
from lesionboard.members.maps import Maps
from lesionboard.members.shape import Shape
from lesionboard.members.texture import Texture
from lesionboard.members.zones import Zones
from lesionboard.spec import Name, look_up

KINDS: dict[str, type[Member]] = {
    "finetune": FineTuned,
    "frozen": Frozen,
    "fusion": Fusion,
    "maps": Maps,
    "shape": Shape,
    "texture": Texture,
    "zones": Zones,
}


def create_member(settings: Any) -> Member:
    if isinstance(settings, Member):
        return settings
    kind = settings.get("kind") if isinstance(settings, dict) else None
    member = look_up(str(kind), KINDS, "kind").model_validate(settings)
    member.variants()  # so that a wrong key or value under `search` is named now
    return member


Members = dict[Name, Annotated[SerializeAsAny[Member], BeforeValidator(create_member)]]

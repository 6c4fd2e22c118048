"""The `finder` key of params.yaml, and the finder as a plan settles it."""

from typing import Annotated, Self

from pydantic import Field

from lesionboard.data.case import Region
from lesionboard.data.reading import ClassName
from lesionboard.data.views import View
from lesionboard.inference.finder import ROUNDS
from lesionboard.members.zones import Zones
from lesionboard.spec import Spec

SMALLEST_SIZE, FEWEST_STEPS = 224, 200
LAST_RESORT_SIZE = 168
CLOSE_CELLS, CLOSE_MARGIN = 12, 2


class FinderSettings(Spec):
    """A key that is left out is chosen from the data, and cut to the budget."""

    backbone: str | None = None
    layers: tuple[Annotated[int, Field(ge=1)], ...] | None = Field(None, min_length=1)
    size: int | None = Field(None, ge=32, le=2048)
    copies: int | None = Field(None, ge=1, le=32)
    close_ups: int | None = Field(None, ge=0, le=32)
    steps: int | None = Field(None, ge=1, le=100_000)
    normal_class: ClassName | None = None


class FinderPlan(Spec):
    network: Zones  # on the whole image; only its feature maps are used
    copies: int  # of each image: itself, and the rest augmented
    close_ups: int  # of each lesion, for the second pass; 0 for no such pass
    steps: int
    taught_by: Region
    normal_class: int | None
    close_size: int | None = None
    rounds: int = ROUNDS

    @property
    def close_network(self) -> Zones:
        patch = self.network.patch
        size = self.close_size or (CLOSE_CELLS * patch if patch else self.network.view.size)
        shared = self.network.view.model_dump(include={"remove_calipers", "reduce_first"})
        view = View(size=size, margin=CLOSE_MARGIN, square=True, **shared)
        return self.network.model_copy(update={"view": view})

    def describe(self) -> str:
        copies = f", each in {self.copies} copies" * (self.copies > 1)
        close = f", and one on {self.close_ups} close-up(s) of each lesion" * (self.close_ups > 0)
        close += ", drawn once" * (self.close_ups > 0 and self.rounds == 1)
        return (
            f"a head on {self.network.backbone}, frozen, trained for {self.steps} steps on whole "
            f"images at {self.network.view.size} pixels{copies}{close}"
        )

    def cheaper(self, fixed: FinderSettings) -> Self | None:
        """A copy that is one step cheaper, in a key that the user left open."""
        size = self.network.smaller_size() or 0
        if self.copies > 1 and not fixed.copies:
            return self.model_copy(update={"copies": self.copies - 1})
        if self.close_ups > 1 and not fixed.close_ups:
            return self.model_copy(update={"close_ups": self.close_ups - 1})
        if self.rounds > 1 and self.close_ups:
            return self.model_copy(update={"rounds": 1})
        if size >= SMALLEST_SIZE and not fixed.size:
            return self.model_copy(update={"network": self.network.with_size(size)})
        if self.steps > FEWEST_STEPS and not fixed.steps:
            return self.model_copy(update={"steps": max(FEWEST_STEPS, self.steps * 2 // 3)})
        if self.close_ups and not fixed.close_ups:
            return self.model_copy(update={"close_ups": 0})
        if size >= LAST_RESORT_SIZE and not fixed.size:
            return self.model_copy(update={"network": self.network.with_size(size)})
        return None

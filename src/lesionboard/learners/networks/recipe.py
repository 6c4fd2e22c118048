"""How a network is trained. Needs no torch."""

from typing import Literal

from pydantic import Field

from lesionboard.spec import Spec


class Augmentation(Spec):
    flip: bool = True
    shift: float = Field(0.06, ge=0, le=0.5)
    rotate: float = Field(15, ge=0, le=180)
    zoom: float = Field(0.15, ge=0, lt=1)
    intensity: float = Field(0.3, ge=0, lt=1)


class Recipe(Spec):
    epochs: int = Field(10, ge=1, le=10_000)
    max_steps: int | None = Field(None, ge=1)
    batch_size: int = Field(16, ge=2)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.02, ge=0)
    schedule: Literal["one_cycle", "plateau", "constant"] = "one_cycle"
    plateau_patience: int = Field(3, ge=1)
    early_stopping: int | None = Field(None, ge=1)  # epochs without improvement
    dropout: float = Field(0.2, ge=0, lt=1)
    label_smoothing: float = Field(0.05, ge=0, lt=1)

    @property
    def needs_inner_split(self) -> bool:
        return self.schedule == "plateau" or self.early_stopping is not None

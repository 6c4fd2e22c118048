"""Estimated milliseconds of one core to train, from counts. Fitted on an AVX2 core in float32."""

import json
from dataclasses import dataclass
from pathlib import Path

from lesionboard.files import atomic
from lesionboard.inference.architecture import Architecture, StageSize
from lesionboard.inference.costs import MS_PER_PRODUCT
from lesionboard.spec import fingerprint

COUNTED = Path(__file__).parent / "sizes"
REFERENCE_SIZE = 224
MS_PER_TRAINED_ACTIVATION = 1e-5
MS_PER_UPDATED_WEIGHT = 1e-5  # in each step


def training_ms(stages: list[StageSize], batch_size: int) -> float:
    return sum(
        3 * stage.products * MS_PER_PRODUCT
        + stage.activations * MS_PER_TRAINED_ACTIVATION
        + stage.weights * MS_PER_UPDATED_WEIGHT / batch_size
        for stage in stages
    )


@dataclass(frozen=True)
class Sizes:
    """Measures each network once, and scales the counts to other image sizes.

    Measuring imports torch, so the default preset's networks are counted in `sizes/` already.
    """

    folder: Path

    def __call__(self, architecture: Architecture) -> list[StageSize]:
        reference = architecture.model_copy(update={"size": REFERENCE_SIZE})
        path = COUNTED / f"{architecture.name}.json"
        if architecture.pyramid or not path.is_file():
            path = self.folder / f"{fingerprint(reference)}.json"
        if not path.exists():
            from lesionboard.learners.networks.measure import measure

            sizes = [size.model_dump() for size in measure(reference)]
            with atomic(path) as scratch:
                scratch.write_text(json.dumps(sizes))
        area = (architecture.size / REFERENCE_SIZE) ** 2
        return [
            StageSize(
                products=s["products"] * area,
                activations=s["activations"] * area,
                weights=s["weights"],
            )
            for s in json.loads(path.read_bytes())
        ]

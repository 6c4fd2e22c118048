"""Simulated liver ultrasound: random scatterers, blurred by a point-spread function."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from lesionboard.data.table import write_table

SIZE = 192


class Look(NamedTuple):
    """A class's typical lesion. Each patient strays from it far enough for classes to overlap."""

    echo: float  # decibels against the liver
    halo: float  # decibels of the rim
    mosaic: float  # decibels of unevenness inside
    lobes: float  # of the radius
    behind: float  # decibels of enhancement or shadow


LOOKS = {
    "cyst": Look(echo=-17, halo=0, mosaic=0.5, lobes=0.03, behind=5),
    "benign tumour": Look(echo=5, halo=0, mosaic=1, lobes=0.05, behind=1.5),
    "metastasis": Look(echo=0, halo=-7, mosaic=2, lobes=0.09, behind=-1),
    "primary cancer": Look(echo=-4, halo=-3, mosaic=3.5, lobes=0.12, behind=0.5),
}
SPREAD = Look(echo=3.5, halo=2, mosaic=0.8, lobes=0.03, behind=1.5)


def _smooth_noise(random: np.random.Generator, scale: float) -> np.ndarray:
    noise = cv2.GaussianBlur(random.standard_normal((SIZE, SIZE)), (0, 0), scale)
    return noise / noise.std()


def simulate(
    look: Look, radius: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A B-mode image and its mask."""
    depth, across = np.indices((SIZE, SIZE))
    centre = random.uniform(0.35, 0.65, 2) * SIZE
    offset = (across - centre[1]) + 1j * (depth - centre[0]) * random.uniform(0.85, 1.2)
    ripple = sum(np.cos(k * np.angle(offset) + random.uniform(0, 7)) for k in (2, 3, 5, 7))
    distance = np.abs(offset) / (radius * (1 + abs(look.lobes) * ripple / 2))
    mask = distance < 1

    decibels = 1.2 * _smooth_noise(random, 12) - 5 * depth / SIZE
    decibels += mask * (look.echo + look.mosaic * _smooth_noise(random, 3))
    decibels += look.halo * np.exp(-(((distance - 0.95) / 0.13) ** 2))
    decibels += look.behind * ~mask * np.cumsum(mask, axis=0) / (2 * radius)

    scatterers = random.standard_normal((2, SIZE, SIZE)) * 10 ** (decibels / 20)
    # The pulse is shorter than the beam is wide.
    echoes = [cv2.GaussianBlur(part, (0, 0), sigmaX=1.5, sigmaY=0.7) for part in scatterers]
    brightness = 20 * np.log10(np.hypot(*echoes) + 1e-6) + random.uniform(38, 44)
    return np.clip(brightness * 255 / 55, 0, 255).astype(np.uint8), mask


def write_phantoms(folder: Path, patients: int, seed: int) -> None:
    """Images, masks and labels.csv, with two to four images of each patient's lesion."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows = []
    for patient in range(patients):
        random = np.random.default_rng([seed, patient])
        label = list(LOOKS)[patient % len(LOOKS)]
        look, radius = Look(*random.normal(LOOKS[label], SPREAD)), random.uniform(18, 36)
        for view in range(random.integers(2, 5)):
            image, mask = simulate(look, radius * random.uniform(0.85, 1.1), random)
            name = f"simulated-{patient:04d}-{view}.png"
            Image.fromarray(image).save(folder / "images" / name, compress_level=1)
            Image.fromarray(mask).save(folder / "masks" / name)
            rows.append([f"images/{name}", label, f"S{patient:04d}", 1, f"masks/{name}"])
    write_table(folder / "labels.csv", ["image", "label", "patient", "lesion", "mask"], rows)

"""Simulated multi-phase liver MRI, in which only the wash-out tells two classes apart."""

from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from lesionboard.data.table import write_table

SHAPE, VOXEL_MM = (64, 64, 10), (1.5, 1.5, 4.0)
PHASES = ("arterial", "portal", "delayed")
LIVER = (300, 420, 380)  # its signal in each phase
# The lesion's log contrast differs far more between patients than it changes between phases, so
# that no single phase tells much.
BETWEEN_PATIENTS, CHANGE, SPREAD_OF_CHANGE = 0.4, 0.08, 0.04


def simulate(washes_out: bool, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A series as (x, y, z, phase), and its mask."""
    places = np.moveaxis(np.indices(SHAPE), 0, -1)
    centre = np.multiply(SHAPE, random.uniform(0.4, 0.6, 3))
    radii = random.uniform(9, 15, 3) / VOXEL_MM
    mask = (((places - centre) / radii) ** 2).sum(axis=-1) < 1
    texture = 1 + ndimage.gaussian_filter(random.standard_normal(SHAPE), (2, 2, 1))
    level = random.normal(0.1, BETWEEN_PATIENTS)
    change = random.normal(-CHANGE if washes_out else CHANGE, SPREAD_OF_CHANGE)
    phases = [
        liver * texture * np.exp(mask * (level + time * change)) + random.normal(0, 12, SHAPE)
        for time, liver in enumerate(LIVER, -1)
    ]
    return np.stack(phases, axis=-1).clip(0) * random.uniform(0.7, 1.4), mask


def write_dynamic_phantoms(folder: Path, patients: int, seed: int = 0) -> Path:
    """A series and a mask volume for each patient. Returns the sheet, with a row for each phase."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, affine = [], np.diag([*VOXEL_MM, 1])
    for patient in range(patients):
        malignant, name = bool(patient % 2), f"simulated-{seed}-{patient:04d}"
        files = f"{name}.nii.gz", f"{name}-mask.nii.gz"
        volumes = simulate(malignant, np.random.default_rng([seed, patient]))
        for file, voxels in zip(files, volumes, strict=True):
            nibabel.save(nibabel.Nifti1Image(voxels.astype(np.int16), affine), folder / file)
        label = "malignant" if malignant else "benign"
        rows += [[*files, label, name, 1, *each] for each in enumerate(PHASES)]
    header = ["image", "mask", "label", "patient", "lesion", "phase", "view"]
    write_table(folder / "labels.csv", header, rows)
    return folder / "labels.csv"

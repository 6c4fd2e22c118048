"""A lesion's size and shape in three dimensions."""

import numpy as np

from lesionboard.data.case import Solid

SMOOTHING = 0.7  # voxels; without it, the surface would be that of a staircase
BORDER = 3


def measure_solid(voxels: np.ndarray, sizes: tuple[float, float, float]) -> Solid:
    """`voxels` is (slices, rows, columns) of bool, and `sizes` is a voxel's millimetres."""
    from scipy import ndimage, spatial

    voxel = float(np.prod(sizes))
    volume = voxel * int(voxels.sum())
    padded = np.pad(voxels, BORDER)
    # The gradient of a blurred body adds up to its surface area.
    slopes = np.gradient(ndimage.gaussian_filter(padded.astype(np.float32), SMOOTHING), *sizes)
    surface = voxel * float(np.sqrt(sum(slope**2 for slope in slopes)).sum())
    sphere = (36 * np.pi * volume**2) ** (1 / 3)
    surface = max(surface, sphere)

    skin = np.argwhere(padded & ~ndimage.binary_erosion(padded)) * sizes
    # Jiggled, since the voxels of one slice lie in a plane.
    corners = skin[spatial.ConvexHull(skin, qhull_options="QJ").vertices]
    # A voxel has a spread of its own, so that no axis is ever zero.
    spread = np.cov(np.argwhere(voxels).T, bias=True) + np.eye(3) / 12
    least, middle, major = np.sqrt(np.linalg.eigvalsh(spread * np.outer(sizes, sizes)))
    return Solid(
        volume_mm3=round(volume, 2),
        surface_mm2=round(surface, 2),
        diameter_mm=round(float(spatial.distance.pdist(corners).max()), 2),
        sphericity=round(sphere / surface, 4),
        elongation=round(float(middle / major), 4),
        flatness=round(float(least / major), 4),
    )

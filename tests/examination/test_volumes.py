"""A lesion that a mask volume marks: its slices, its size in 3D, and its brightness."""

import numpy as np
import pytest
from builders import cases_of, disc, write_rows
from volumes import nifti

from lesionboard.data.case import Box, Scan
from lesionboard.data.decode import open_stack, read_entry, read_scan
from lesionboard.data.scan_cache import ScanCache
from lesionboard.features.enhancement import brightness

VOXEL = 2.5, 0.8, 0.6  # as in volumes.AFFINE


def ellipsoid(radii):
    axes = np.meshgrid(*(np.arange(-24, 24, size) for size in VOXEL), indexing="ij")
    return sum((axis / radius) ** 2 for axis, radius in zip(axes, radii, strict=True)) <= 1


def scan_of(mask, **options):
    return read_scan(open_stack(nifti(100 + 50 * mask)), masks=[nifti(mask)], **options)


@pytest.mark.parametrize("radii", [(15, 15, 15), (8, 12, 20), (20, 8, 12)])
def test_an_ellipsoid_measures_as_in_geometry(radii):
    solid, (least, middle, most) = scan_of(ellipsoid(radii)).solid, sorted(radii)
    products = np.array([least * middle, least * most, middle * most])
    thomsen = 4 * np.pi * np.mean(products**1.6075) ** (1 / 1.6075)
    assert solid.volume_mm3 == pytest.approx(4 / 3 * np.pi * np.prod(radii), rel=0.03)
    assert solid.surface_mm2 == pytest.approx(thomsen, rel=0.04)
    assert 2 * most - 2 * VOXEL[0] <= solid.diameter_mm <= 2 * most
    assert (solid.elongation, solid.flatness) == pytest.approx(
        (middle / most, least / most), abs=0.03
    )


def test_several_slices_are_read_unless_a_frame_is_named():
    mask = ellipsoid((15, 15, 15))
    scan = scan_of(mask)
    frames = [own.frame for own in scan.slices]
    assert len(frames) == 4 and min(frames) < scan.frame < max(frames)
    assert all((own.mask == mask[own.frame]).all() for own in scan.slices)
    one = scan_of(mask, frame=scan.frame)
    assert (one.slices, one.solid) == ((), None) == (scan.alone().slices, scan.alone().solid)


def test_the_cache_gives_back_every_slice_of_every_finding(tmp_path):
    mask = ellipsoid((10, 8, 8))
    mask[2:5, 2:12, 2:12] = True
    (tmp_path / "a.nii.gz").write_bytes(
        nifti(np.random.default_rng(0).integers(99, size=mask.shape))
    )
    (tmp_path / "m.nii.gz").write_bytes(nifti(mask))
    sheet = write_rows(
        tmp_path / "s.csv", [{"image": "a.nii.gz", "mask": "m.nii.gz", "label": "x"}]
    )
    (case,) = cases_of(sheet)
    cached, decoded = ScanCache(tmp_path / "cache").load(case), read_entry(case)[0]
    assert (case.findings, case.slices, case.solid) == (2, 1 + len(decoded.slices), True)
    for ours, theirs in zip(cached.findings, decoded.findings, strict=True):
        assert ours.solid == theirs.solid and ours.slices
        for a, b in zip(ours.slices, theirs.slices, strict=True):
            assert (a.pixels == b.pixels).all() and (a.mask == b.mask).all()


@pytest.mark.parametrize("gain", [1, 7])
def test_contrast_is_against_the_tissue_round_the_lesion_whatever_the_gain(gain):
    mask = disc()
    pixels = (gain * np.where(mask, 300, 200)).astype(np.uint16)
    found = brightness(Scan(pixels, mask, Box(21, 11, 19, 19)))
    assert found == pytest.approx((np.log(300 * gain), 0.2))

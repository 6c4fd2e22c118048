"""Removal of film labels and burned-in text round the breast."""

from dataclasses import replace

import cv2
import numpy as np

from lesionboard.data.case import Scan

WORKING_SIZE = 256
TISSUE = 0.06  # of the image's range


def remove_film_labels(scan: Scan, least: float = 1) -> Scan:
    """Black out everything but the lesion and bright areas at least `least` times the largest."""
    height, width = scan.pixels.shape[:2]
    small = cv2.resize(scan.to_unit(scan.pixels), (WORKING_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    bright = ((small.max(axis=2) if small.ndim == 3 else small) > TISSUE).astype(np.uint8)
    # Opening cuts the thin bridges, such as the film's edge, that join a label to the breast.
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))
    opened = cv2.morphologyEx(bright, cv2.MORPH_OPEN, disc, borderValue=0)
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return scan
    bodies = [max(outlines, key=cv2.contourArea)]
    if least < 1:
        bodies = [o for o in outlines if cv2.contourArea(o) >= least * cv2.contourArea(bodies[0])]
    body = cv2.fillPoly(np.zeros_like(bright), bodies, 1)
    keep = cv2.resize(cv2.dilate(body, disc), (width, height), interpolation=cv2.INTER_NEAREST) > 0
    if scan.box:
        keep[scan.box.slices] = True
    pixels = scan.pixels.copy()
    pixels[~keep] = scan.limits[0]
    return replace(scan, pixels=pixels)

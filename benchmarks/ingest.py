"""ingest.py DATA...: ingest against Pillow loops. With no DATA: an audit of 30,000 images."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import measured, timed
from PIL import Image

from lesionboard.data.ingest import ingest
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.scan_cache import ScanCache
from lesionboard.runtime import in_forks


def compare(data):
    entries = read_data(Path(data), Reading()).entries

    def pillow(keep):
        with tempfile.TemporaryDirectory() as folder:
            for number, entry in enumerate(entries):
                for index, path in enumerate((entry.path, *entry.masks)):
                    pixels = np.asarray(Image.open(path))
                    if keep:
                        np.save(f"{folder}/{number}-{index}", pixels)

    def ours():
        with tempfile.TemporaryDirectory() as folder:
            ingest(entries, ScanCache(Path(folder)), parallel=in_forks)  # as the stage does

    bare, saving, own = (
        timed(f, 2)[0] for f in (lambda: pillow(False), lambda: pillow(True), ours)
    )
    print(
        f"{data}: ingest {own:.2f} s; {bare / own:.2f}x a loop that only decodes, "
        f"{saving / own:.2f}x one that also saves"
    )


def audit(count):
    from builders import picture

    with tempfile.TemporaryDirectory() as folder:
        for label in "ab":
            Path(folder, label).mkdir()
        for number in range(count):
            Image.fromarray(picture(number, (48, 48))).save(
                f"{folder}/{'ab'[number % 2]}/{number}.png"
            )
        seconds, memory = measured("lesionboard", "audit", folder)
    print(f"audit of {count} simulated images, decoding included: {seconds:.0f} s, {memory:.0f} MB")


if __name__ == "__main__":
    for data in sys.argv[1:]:
        compare(data)
    if len(sys.argv) == 1:
        audit(30_000)

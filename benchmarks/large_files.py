"""large_files.py [TIMES]: decoding simulated files of real sizes, which many rows name."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import measured

INGEST = """
import sys
from pathlib import Path
from lesionboard.data.ingest import ingest
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.scan_cache import ScanCache
from lesionboard.runtime import in_forks

folder = Path(sys.argv[1])
entries = read_data(folder / "labels.csv", Reading()).entries
assert len(ingest(entries, ScanCache(folder / ".cache"), parallel=in_forks).cases) == len(entries)
"""


def noise(seed, shape, dtype):
    return np.random.default_rng(seed).integers(200, size=shape, dtype=dtype)


def volume(seed):
    from volumes import nifti

    rows = [{"frame": 3 * row} for row in range(100)]
    return nifti(noise(seed, (300, 512, 512), np.uint8)), rows


def loop(seed):
    from builders import dicom

    rows = [{"frame": 6 * row} for row in range(50)]
    return dicom(noise(seed, (300, 600, 800, 3), np.uint8), "RGB"), rows


def mammogram(seed):
    from builders import dicom

    rows = [{"x": 900 * row, "y": 900, "width": 400, "height": 400} for row in range(3)]
    return dicom(noise(seed, (5000, 4000), np.uint16)), rows


def megabytes(files):
    return sum(file.stat().st_size for file in files) / 1e6


def write(folder, make, files):
    from builders import write_rows

    rows = []
    for number in range(files):
        content, own = make(number)
        (folder / f"{number}.scan").write_bytes(content)
        rows += [{"image": f"{number}.scan", "label": "a"} | row for row in own]
    write_rows(folder / "labels.csv", rows)
    return rows


def report(make, files):
    # In another process, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
        rows = pool.submit(write, folder := Path(scratch), make, files).result()
        seconds, memory = measured(sys.executable, "-c", INGEST, folder)
        source, cache = (megabytes(folder.glob(files)) for files in ("*.scan", ".cache/*"))
    print(
        f"{files} x {make.__name__}, {len(rows)} rows, {source:.0f} MB: {seconds:.1f} s, "
        f"{memory:.0f} MB in the largest process, {cache:.0f} MB of cache"
    )


if __name__ == "__main__":
    times = int(sys.argv[1]) if sys.argv[1:] else 1
    for make, files in ((volume, 1), (loop, 1), (mammogram, 10)):
        report(make, files * times)

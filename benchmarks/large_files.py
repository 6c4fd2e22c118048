"""Each command on simulated files of real sizes: large_files.py KIND [FILES]

KIND is mammogram, loop or volume. The study has one small member, so that the files' cost shows.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
from common import measured, timed

from lesionboard.files import bytes_used

SETTINGS = [
    "finder=null",
    "split.folds=3",
    "members={small: {kind: zones, backbone: efficientnet_b0.ra_in1k, view: {kind: whole}}}",
]


def tissue(seed, shape, top, dtype):
    """A noisy ellipse of its own texture, on black. It fills 40% of the picture."""
    random, (height, width) = np.random.default_rng(seed), shape
    smooth = cv2.resize(random.random((24, 24), np.float32), (width, height))
    body = np.zeros(shape, np.uint8)
    cv2.ellipse(
        body, (width // 2, height // 2), (width * 3 // 10, height * 3 // 7), 0, 0, 360, 1, -1
    )
    return (
        body * np.float32(top) * (0.9 * smooth + 0.1 * random.random(shape, np.float32))
    ).astype(dtype)


def frames(seed, shape, top, dtype):
    different = [tissue([seed, number], shape, top, dtype) for number in range(10)]
    return np.stack([np.roll(different[number // 30], number, 1) for number in range(300)])


def mammogram(seed):
    from builders import dicom

    return dicom(tissue(seed, (5000, 4000), 4095, np.uint16)), [{"x": 1200}, {"x": 2000}]


def loop(seed):
    from builders import dicom

    return dicom(frames(seed, (600, 800), 255, np.uint8)), [{"frame": n} for n in range(0, 300, 30)]


def volume(seed):
    from volumes import nifti

    return nifti(frames(seed, (512, 512), 255, np.uint8)), [{"frame": n} for n in range(0, 300, 30)]


def write(folder, make, number):
    content, rows = make(number)
    (folder / f"{number}.scan").write_bytes(content)
    case = {"image": f"{number}.scan", "label": "ab"[number % 2], "patient": number}
    return [case | {"x": 200, "y": 200, "width": 150, "height": 150} | row for row in rows]


def report(name, *words):
    seconds, memory = measured("lesionboard", *words)
    print(f"{name}: {seconds:.1f} s, {memory:.0f} MB in the largest process", flush=True)


def requests(bundle, source, row):
    from builders import server

    fields = {"box": "200,200,150,150"} | ({"frame": row["frame"]} if "frame" in row else {})
    files = {"image": (source / row["image"]).read_bytes()}
    with server("lesionboard", "serve", bundle) as client:
        seconds, answer = timed(lambda: client.post("/predict", files=files, data=fields), 3)
    print(f"REST: status {answer.status_code} in {seconds:.2f} s")


def main(make, count, root):
    from builders import write_rows

    source, study = root / "source", root / "study"
    source.mkdir()
    # In other processes, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor() as pool:
        rows = [
            r for each in pool.map(write, repeat(source), repeat(make), range(count)) for r in each
        ]
    write_rows(source / "labels.csv", rows)
    size = bytes_used(source)
    print(f"{count} x {make.__name__}, {len(rows)} rows, {size / 1e6:.0f} MB")
    report("audit", "audit", source)
    report("init", "init", study, "--data", source, *(f"--set={each}" for each in SETTINGS))
    report("run", "run", study)
    print(f"the study takes {bytes_used(study) / size:.2f} times the source")
    report("predict", "predict", study / "outputs/bundle", source, "--out", root / "out.csv")
    requests(study / "outputs/bundle", source, rows[0])


if __name__ == "__main__":
    kinds = {make.__name__: make for make in (mammogram, loop, volume)}
    with tempfile.TemporaryDirectory() as scratch:
        main(kinds[sys.argv[1]], int(sys.argv[2]) if sys.argv[2:] else 12, Path(scratch))

"""pipeline.py [IMAGES...]: whole runs of one fixed plan on simulated 64-pixel images."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import measured

from builders import descendants, lesion_set, started  # isort: skip

VIEW = "view: {kind: lesion, size: 64}"
FIXED_PLAN = [
    "members={"
    f"zones: {{kind: zones, backbone: efficientnet_b0.ra_in1k, {VIEW}}}, "
    f"tuned: {{kind: finetune, backbone: mobilenetv3_large_100.ra_in1k, {VIEW}, "
    "tuned_stages: 1, epochs: 1, batch_size: 64, augmented_copies: 0, flips: false}, "
    "shape: {kind: shape}}",
    "budget_minutes=null",
    "split.folds=3",
]


def with_peak_memory(*words):
    """Seconds, and the most that all the command's processes held together, in MB."""
    start, peak, process = time.perf_counter(), 0, started(*words)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [psutil.Process(process.pid), *descendants(process)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.2)
    assert process.returncode == 0, process.stdout.read()
    return time.perf_counter() - start, peak / 2**20


def scale(*counts):
    for count in map(int, counts or (2600, 26_000)):
        with tempfile.TemporaryDirectory() as scratch:
            data, study = Path(scratch, "data"), Path(scratch, "study")
            lesion_set(data, count // 2)
            settings = [word for setting in FIXED_PLAN for word in ("--set", setting)]
            init = with_peak_memory("lesionboard", "init", study, "--data", data, *settings)
            run = with_peak_memory("lesionboard", "run", study)
            again = min(measured("lesionboard", "run", study)[0] for _ in range(2))
            print(
                f"{len(os.listdir(data / 'images'))} images: init {init[0]:.0f} s, run {run[0]:.0f} s, "
                f"{max(init[1], run[1]):.0f} MB; nothing to do, {again:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    print(f"--help: {min(measured('lesionboard', '--help')[0] for _ in range(5)):.2f} s")
    scale(*sys.argv[1:])

"""novelty.py BUNDLE DATA...: the share of each set, of blank images and of noise that is flagged."""

import sys
from pathlib import Path

import numpy as np

from lesionboard.data.case import Scan
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.inference.batch import read
from lesionboard.inference.model import Model
from lesionboard.inference.novelty import is_novel

model, random = Model(Path(sys.argv[1])), np.random.default_rng(0)
sets = {data: map(read, read_data(Path(data), Reading()).entries) for data in sys.argv[2:]}
sets["blank"] = (Scan(np.full((400, 400), level, np.uint8)) for level in range(0, 256, 5))
sets["noise"] = (
    Scan(random.normal(99, 40, (side, side)).clip(0, 255).astype(np.uint8))
    for side in range(64, 1024, 16)
)
for name, scans in sets.items():
    print(
        f"{name}: "
        f"{np.mean([is_novel(model.engine.step(model.manifest.novelty), scan) for scan in scans]):.1%}"
    )

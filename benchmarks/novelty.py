"""novelty.py KIND=DATA... [--write]: how often a model of each set flags the images of each other.

The classifier of image kinds is fitted on every second image, and its simulated changes of scanner.
The other images are scored. A set whose kind has another source is scored by a classifier that never
saw it. `--write` fits one on every set, as Lesionboard's own.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scanners import as_another_scanner
from sklearn.linear_model import LogisticRegression

from lesionboard.data.case import Scan
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.inference.batch import read
from lesionboard.inference.novelty import appearance, strangeness
from lesionboard.learners.novelty import KINDS_FILE, fit_kinds, fit_novelty
from lesionboard.runtime import evenly_spaced

IMAGES, COPIES = 500, 3
random = np.random.default_rng(0)


def looks_of(data):
    """As (images, the image and then its copies, measures)."""
    looks = []
    for entry in evenly_spaced(read_data(Path(data), Reading(regions="none")).entries, IMAGES):
        pixels = read(entry).pixels
        copies = [pixels, *(as_another_scanner(pixels, random) for _ in range(COPIES))]
        looks.append([appearance(Scan(each)) for each in copies])
    return np.array(looks)


def noise(count):
    sides = random.integers(64, 1024, count)
    images = (
        random.normal(99, random.uniform(10, 80), (side, side)).clip(0, 255) for side in sides
    )
    return np.array([[appearance(Scan(each.astype(np.uint8)))] * 2 for each in images])


def classifier(sets):
    x = np.vstack([looks[::2].reshape(-1, looks.shape[2]) for _, looks in sets])
    y = np.concatenate([[kind] * looks[::2, :, 0].size for kind, looks in sets])
    centre, spread = x.mean(axis=0), x.std(axis=0)
    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit((x - centre) / spread, y)
    weights = model.coef_ / spread
    pairs = zip(model.classes_, weights, model.intercept_ - weights @ centre, strict=True)
    return {kind: {"weights": w.round(4).tolist(), "bias": round(b, 4)} for kind, w, b in pairs}


if __name__ == "__main__":
    named = [word.split("=") for word in sys.argv[1:] if word != "--write"]
    sets = {Path(data).parent.name: (kind, looks_of(data)) for kind, data in named}
    sets["noise"] = "noise", noise(200)
    if "--write" in sys.argv:
        lines = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in classifier(sets.values()).items())
        KINDS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print("model, images: out of distribution, unfamiliar scanner; the same for simulated scanners")
    for trained, (_, own) in list(sets.items())[:-1]:
        for shown, (kind, looks) in sets.items():
            twins = sum(other == kind for other, _ in sets.values()) > 1 and shown != trained
            kinds = classifier([pair for name, pair in sets.items() if name != shown or not twins])
            training = own[::2, 0]
            steps = fit_novelty(training, np.arange(len(training)) % 5), *fit_kinds(training, kinds)
            shares = [
                np.mean([strangeness(*steps, x) for x in looks[1::2, n]], axis=0) for n in (0, 1)
            ]
            print(f"{trained}, {shown}:", "; ".join(f"{a:.1%}, {b:.1%}" for a, b in shares))

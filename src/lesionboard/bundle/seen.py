"""Which pictures a model learnt from, as hashes from which no picture or id can be had."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from lesionboard.data.case import Case
from lesionboard.data.duplicates import BLOCK, signs_of, spectra

AGREEMENT = 0.9


def seen_hashes(cases: Sequence[Case], earlier: bytes | None = None) -> bytes:
    hashes = np.packbits(spectra(cases) > 0, axis=1)
    if earlier:
        hashes = np.vstack([hashes, safetensors.numpy.load(earlier)["hashes"]])
    return safetensors.numpy.save({"hashes": np.unique(hashes, axis=0)})


def was_seen(stored: bytes, cases: Sequence[Case]) -> np.ndarray:
    """True for a case whose picture was learnt from, and for its patient's other cases."""
    signs = signs_of(spectra(cases))
    bits = signs.shape[1]
    known = signs_of(np.unpackbits(safetensors.numpy.load(stored)["hashes"], axis=1, count=bits).T)
    closest = [
        (signs[start : start + BLOCK] @ known).max(axis=1) for start in range(0, len(signs), BLOCK)
    ]
    people = np.array([case.person for case in cases])
    return np.isin(people, people[np.concatenate(closest) >= (2 * AGREEMENT - 1) * bits])

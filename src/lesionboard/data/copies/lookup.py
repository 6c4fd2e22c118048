"""Finds the 64-bit codes that are near a given one without comparing it with them all."""

import numpy as np

TABLES = 32
# A bucket with more codes than this is uninformative, and reading it would take quadratic time.
LARGEST_BUCKET = 64
FARTHEST = 16  # bits that differ


def codes_of(bits: np.ndarray) -> np.ndarray:
    return np.packbits(bits, axis=1).view(np.uint64).ravel()


class Lookup:
    """Locality-sensitive hashing: each table files the codes under a different few of their bits."""

    def __init__(self, bits: np.ndarray) -> None:
        self.codes = codes_of(bits)
        # Keys grow with the number of codes, so that a bucket holds about one.
        length = int(np.clip(np.ceil(np.log2(len(bits) + 1)), 10, 20))
        random = np.random.RandomState(0)  # whose stream NumPy never changes
        self.place_values = np.zeros((64, TABLES), np.float32)
        for column in self.place_values.T:
            column[random.permutation(64)[:length]] = 2 ** np.arange(length)
        self.first_bucket = np.arange(TABLES, dtype=np.int32) << length
        buckets = self._buckets(bits)
        self.filed = (np.argsort(buckets, axis=None, kind="stable") // TABLES).astype(np.int32)
        sizes = np.bincount(buckets.ravel(), minlength=TABLES << length)
        self.starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)

    def _buckets(self, bits: np.ndarray) -> np.ndarray:
        return (bits.astype(np.float32) @ self.place_values).astype(np.int32) + self.first_bucket

    def nearest(self, bits: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` close pairs, as (rows of `bits`, indices of the filed codes)."""
        buckets = self._buckets(bits).ravel()
        starts = self.starts[buckets]
        sizes = np.minimum(self.starts[buckets + 1] - starts, LARGEST_BUCKET)
        places = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        rows = np.repeat(np.arange(len(bits)), sizes.reshape(-1, TABLES).sum(axis=1))
        found = self.filed[places]
        distances = np.bitwise_count(codes_of(bits)[rows] ^ self.codes[found])
        near = distances <= FARTHEST
        # One number for each pair sorts them by distance, and drops those that two tables found.
        shape = FARTHEST + 1, len(self.codes), len(bits)
        pairs = np.sort(np.ravel_multi_index((distances[near], found[near], rows[near]), shape))
        _, found, rows = np.unravel_index(pairs[np.diff(pairs, prepend=-1) > 0][:count], shape)
        return rows, found

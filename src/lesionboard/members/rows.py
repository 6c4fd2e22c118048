"""Arrays with one or more rows a case, written in shards and read memory-mapped."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np


def write_rows(folder: Path, per_case: Iterable[np.ndarray], name: str = "rows") -> None:
    counts = []
    with (folder / f"{name}.bin").open("wb") as file:
        for rows in per_case:
            file.write(np.ascontiguousarray(rows).data)
            counts.append(len(rows))
    layout = {"counts": counts, "shape": rows.shape[1:], "dtype": rows.dtype.str}
    (folder / f"{name}.json").write_text(json.dumps(layout))


class Rows:
    def __init__(self, shards: Sequence[Path], name: str = "rows") -> None:
        layouts = [json.loads((shard / f"{name}.json").read_bytes()) for shard in shards]
        self._files = [shard / f"{name}.bin" for shard in shards]
        self._shape, self._dtype = layouts[0]["shape"], layouts[0]["dtype"]
        self._shard_starts = np.cumsum([0] + [sum(layout["counts"]) for layout in layouts])
        counts = np.concatenate([layout["counts"] for layout in layouts])
        self._case_starts = np.concatenate([[0], np.cumsum(counts)])
        self.case_of_row = np.repeat(np.arange(len(counts)), counts)

    def rows_of(self, cases: Iterable[int]) -> np.ndarray:
        ranges = [np.arange(self._case_starts[case], self._case_starts[case + 1]) for case in cases]
        return np.concatenate(ranges) if ranges else np.array([], int)

    def row(self, row: int) -> np.ndarray:
        """Mapped only while it is in use, so that resident memory does not grow with the data."""
        return self._map(row, 1)[0]

    def case(self, case: int) -> np.ndarray:
        start, stop = self._case_starts[case : case + 2]
        return np.array(self._map(start, stop - start))

    def _map(self, row: int, count: int) -> np.ndarray:
        shard = int(np.searchsorted(self._shard_starts, row, side="right")) - 1
        offset = (
            (row - self._shard_starts[shard])
            * np.prod(self._shape)
            * np.dtype(self._dtype).itemsize
        )
        return np.memmap(self._files[shard], self._dtype, "r", int(offset), (count, *self._shape))

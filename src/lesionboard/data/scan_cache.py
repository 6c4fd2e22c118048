"""Decoded scans on the disk, named by their content."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from xxhash import xxh3_128, xxh3_128_hexdigest

from lesionboard.data.case import Box, Case, Scan, Solid
from lesionboard.data.decode import read_entry
from lesionboard.errors import DataError

SHARED_FROM = 2**19  # bytes of a scan, from which a copy for each case costs more than extra files
PACKED_FROM = 2**23  # such as a mammogram, of which most is black


@dataclass(frozen=True)
class ScanCache:
    """Each slice of a scan's findings has three parts: a line of JSON, its pixels, and its mask.

    A small scan is one file. A large one is a list of its parts, which other scans may share.
    """

    folder: Path

    def store(self, key: str, parts: Sequence[Any], *, mend: bool = False) -> None:
        size = sum(memoryview(part).nbytes for part in parts)
        if size < SHARED_FROM:
            with open(self.folder / key, "wb") as file:
                file.writelines(parts)
            return
        packed = size >= PACKED_FROM
        names = [f"{xxh3_128_hexdigest(part)}.{'zst' if packed else 'part'}" for part in parts]
        for name, part in zip(names, parts, strict=True):
            if mend or not (self.folder / name).exists():
                (self.folder / name).write_bytes(zstd_encode(part, level=1) if packed else part)
        (self.folder / f"{key}.list").write_text(" ".join(names))

    def load(self, case: Case) -> Scan:
        """A file that is missing, cut short or damaged is decoded again."""
        content = self._stored(case.key)
        if xxh3_128_hexdigest(content) != case.key:
            parts = serialise(read_entry(case)[0])
            if key_of(parts) != case.key:
                raise DataError(f"{case.path} changed after it was ingested: run the study again")
            self.folder.mkdir(parents=True, exist_ok=True)
            self.store(case.key, parts, mend=True)
            content = b"".join(parts)
        first, *others = _deserialise(content)
        return replace(first, others=tuple(others))

    def _stored(self, key: str) -> bytes:
        with suppress(OSError, ValueError, RuntimeError, MemoryError):
            listed = self.folder / f"{key}.list"
            names = listed.read_text().split() if listed.exists() else [key]
            return b"".join(map(self._part, names))
        return b""

    def _part(self, name: str) -> Any:
        content = (self.folder / name).read_bytes()
        return zstd_decode(content) if name.endswith(".zst") else content


def key_of(parts: Sequence[Any]) -> str:
    hashed = xxh3_128()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()


def serialise(scan: Scan) -> list[Any]:
    """A frame's pixels are written once, however many findings it has."""
    parts, written = [], set()
    for own in (each for finding in scan.findings for each in (finding, *finding.slices)):
        geometry: list[Any] = [own.box, own.spacing, own.aspect, own.origin, own.frame]
        if own.slices or own.solid:
            geometry += [len(own.slices), own.solid and astuple(own.solid)]
        header = json.dumps([own.pixels.shape, own.pixels.dtype.str, *geometry])
        mask = np.packbits(own.mask[own.box.slices]) if own.mask is not None and own.box else b""
        parts += [
            f"{header}\n".encode(),
            b"" if own.frame in written else own.pixels.data,
            bytes(mask),
        ]
        written.add(own.frame)
    return parts


def _deserialise(content: bytes) -> Iterator[Scan]:
    stored = _stored_slices(content)
    for scan, volume in stored:
        count, solid = volume or (0, None)
        slices = tuple(own for own, _ in islice(stored, count))
        yield replace(scan, slices=slices, solid=solid and Solid(*solid))


def _stored_slices(content: bytes) -> Iterator[tuple[Scan, list[Any]]]:
    file, frames = io.BytesIO(content), dict[int, np.ndarray]()
    while header := file.readline():
        shape, dtype, box, spacing, aspect, origin, frame, *volume = json.loads(header)
        if frame not in frames:
            frames[frame] = np.empty(shape, dtype)
            file.readinto(frames[frame].data)
        box, mask = box and Box(*box), None
        if box and (bits := file.read(math.ceil(box.width * box.height / 8))):
            inside = np.unpackbits(np.frombuffer(bits, np.uint8), count=box.width * box.height)
            mask = np.zeros(shape[:2], bool)
            mask[box.slices] = inside.reshape(box.height, box.width)
        place = spacing and tuple(spacing), aspect, tuple(origin), frame
        yield Scan(frames[frame], mask, box, *place), volume

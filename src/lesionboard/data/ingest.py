"""Decode each case once, into a cache that is keyed by content and refills on demand."""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.data.case import Box, Case, Entry, Scan
from lesionboard.data.decode import read_entry
from lesionboard.data.duplicates import signature
from lesionboard.data.listing import Problem, unusable
from lesionboard.errors import DataError
from lesionboard.runtime import Progress, atomic, in_threads, quietly

CHUNK = 16


@dataclass(frozen=True)
class ScanCache:
    """One file per scan: a line of JSON, the raw pixels, then the mask inside its box."""

    folder: Path

    def store(self, key: str, parts: Sequence[Any]) -> None:
        scratch = self.folder / f".{uuid.uuid4().hex}"
        with scratch.open("wb") as file:
            file.writelines(parts)
        scratch.replace(self.folder / key)

    def load(self, case: Case) -> Scan:
        if not (self.folder / case.key).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            parts = _serialise(read_entry(case)[0])
            if _hashes(parts)[0] != case.key:
                raise DataError(f"{case.image} changed after it was ingested: run the study again")
            self.store(case.key, parts)
        with (self.folder / case.key).open("rb") as file:
            shape, dtype, box, spacing, aspect, origin, frame = json.loads(file.readline())
            pixels = np.empty(shape, dtype)
            file.readinto(pixels.data)
            bits = np.frombuffer(file.read(), np.uint8)
        box, mask = box and Box(*box), None
        if len(bits):
            mask = np.zeros(shape[:2], bool)
            inside = np.unpackbits(bits, count=box.width * box.height)
            mask[box.slices] = inside.reshape(box.height, box.width)
        return Scan(pixels, mask, box, spacing and tuple(spacing), aspect, tuple(origin), frame)


def _serialise(scan: Scan) -> tuple[bytes, memoryview, bytes]:
    pixels = scan.pixels
    geometry = scan.box, scan.spacing, scan.aspect, scan.origin, scan.frame
    header = json.dumps([pixels.shape, pixels.dtype.str, *geometry])
    mask = np.packbits(scan.mask[scan.box.slices]) if scan.mask is not None and scan.box else b""
    return f"{header}\n".encode(), pixels.data, bytes(mask)


def _hashes(parts: tuple[bytes, memoryview, bytes]) -> tuple[str, str]:
    header, pixels, mask = parts
    digest = hashlib.sha256(pixels).hexdigest()[:32]
    return hashlib.sha256(header + digest.encode() + mask).hexdigest()[:32], digest


def _stamp(entry: Entry) -> str:
    """Changes whenever anything that decoding reads does."""
    stamps = []
    for path in (entry.path, *entry.masks):
        for file in sorted(Path(path).iterdir()) if os.path.isdir(path) else [path]:
            status = os.stat(file)
            stamps.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    text = repr((stamps, entry.box, entry.frame, entry.spacing))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _decode(entry: Entry, cache: ScanCache | None) -> dict[str, Any] | DataError:
    try:
        scan, patient = read_entry(entry)
    except DataError as error:
        return DataError(str(error))  # without the traceback, which holds the file's bytes
    parts = _serialise(scan)
    key, digest = _hashes(parts)
    if cache:
        cache.store(key, parts)
    return {
        "key": key,
        "digest": digest,
        "signature": signature(scan.pixels),
        "height": scan.pixels.shape[0],
        "width": scan.pixels.shape[1],
        "region": scan.region,
        "blank": scan.limits[0] == scan.limits[1],
        "patient": patient,
    }


@dataclass
class Ingested:
    cases: list[Case]
    problems: list[Problem]
    decoded: int


def ingest(
    entries: Sequence[Entry],
    cache: ScanCache | None = None,
    progress: Progress = quietly,
) -> Ingested:
    """Decode the entries that the cache has not seen. A bad file is a problem, not an exception."""
    known: dict[str, Any] = {}
    if cache:
        cache.folder.mkdir(parents=True, exist_ok=True)
        if (index := cache.folder / "index.json").exists():
            known = json.loads(index.read_bytes())
    stamps = [_stamp(entry) for entry in entries]
    new = [pair for pair in dict(zip(stamps, entries, strict=True)).items() if pair[0] not in known]
    chunks = [new[start : start + CHUNK] for start in range(0, len(new), CHUNK)]
    for done, facts in enumerate(
        in_threads(lambda chunk: {stamp: _decode(entry, cache) for stamp, entry in chunk}, chunks),
        1,
    ):
        known |= facts
        progress(min(done * CHUNK, len(new)), len(new))

    result = Ingested([], [], len(new))
    for stamp, entry in zip(stamps, entries, strict=True):
        if isinstance(found := known[stamp], DataError):
            result.problems.append(unusable(entry.image, found))
        else:
            patient = {"patient": entry.patient or found["patient"]}
            result.cases.append(Case(**(vars(entry) | found | patient)))
    if cache and new:
        with atomic(index) as scratch:
            usable = {stamp: known[stamp] for stamp in stamps if isinstance(known[stamp], dict)}
            scratch.write_text(json.dumps(usable))
    return result

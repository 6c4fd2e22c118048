"""Decode each case once, into a cache that is keyed by content and refills on demand."""

import io
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128, xxh3_128_hexdigest

from lesionboard.data.calipers import has_calipers
from lesionboard.data.case import Box, Case, Entry, Scan, Solid
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import read_entry
from lesionboard.data.detached import with_data_files
from lesionboard.data.listing import Problem, unusable
from lesionboard.data.people import settle_people
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.runtime import Progress, in_threads, quietly
from lesionboard.versioning import code_hash

CHUNK = 16


@dataclass(frozen=True)
class ScanCache:
    """One file per scan. Each slice of a finding has a line of JSON, its pixels, and its mask."""

    folder: Path

    def store(self, key: str, parts: Sequence[Any]) -> None:
        with open(self.folder / key, "wb") as file:
            file.writelines(parts)

    def load(self, case: Case) -> Scan:
        """A file that is missing, cut short or damaged is decoded again."""
        path = self.folder / case.key
        content = path.read_bytes() if path.exists() else b""
        if xxh3_128_hexdigest(content) != case.key:
            content = b"".join(_serialise(read_entry(case)[0]))
            if xxh3_128_hexdigest(content) != case.key:
                raise DataError(f"{case.path} changed after it was ingested: run the study again")
            self.folder.mkdir(parents=True, exist_ok=True)
            self.store(case.key, [content])
        first, *others = _deserialise(content)
        return replace(first, others=tuple(others))


def _serialise(scan: Scan) -> list[Any]:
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


def _with_data(file: Path) -> Iterable[Path]:
    try:
        return with_data_files(file.name, file).values()
    except DataError:  # decoding will report the error
        return [file]


def _stamp(entry: Entry, code: str) -> str:
    """The cache key, which changes with any input of decoding or with the decoding code."""
    stamps = []
    for path in (entry.path, *entry.masks):
        for file in sorted(Path(path).iterdir()) if os.path.isdir(path) else _with_data(Path(path)):
            status = os.stat(file)
            stamps.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    text = repr(
        (code, stamps, entry.mask_label, entry.box, entry.frame, entry.phase, entry.spacing)
    )
    return xxh3_128_hexdigest(text.encode())


def _decode(entry: Entry, cache: ScanCache | None) -> dict[str, Any] | DataError:
    try:
        scan, stack = read_entry(entry)
    except DataError as error:
        return DataError(str(error))  # without the traceback, which holds the file's bytes
    parts = _serialise(scan)
    hashed = xxh3_128()
    for part in parts:
        hashed.update(part)
    key = hashed.hexdigest()
    if cache:
        cache.store(key, parts)
    return {
        "key": key,
        "digest": xxh3_128_hexdigest(parts[1]),
        "signature": signature(scan.pixels),
        "height": scan.pixels.shape[0],
        "width": scan.pixels.shape[1],
        "region": scan.region,
        "blank": scan.limits[0] == scan.limits[1],
        "calipers": has_calipers(scan),
        "findings": len(scan.findings),
        "frames": stack.count,
        "slices": 1 + len(scan.slices),
        "solid": scan.solid is not None,
        "patient": stack.patient,
        "no_lesion": scan.no_lesion,
    }


def _decode_chunk(cache: ScanCache | None, chunk: list[tuple[str, Entry]]) -> dict[str, Any]:
    return {stamp: _decode(entry, cache) for stamp, entry in chunk}


@dataclass
class Ingested:
    cases: list[Case]
    problems: list[Problem]
    decoded: int


def ingest(
    entries: Sequence[Entry],
    cache: ScanCache | None = None,
    progress: Progress = quietly,
    parallel: Callable[..., Iterable[Any]] = in_threads,
    index_name: str = "index.json",
) -> Ingested:
    """Decode the entries that the cache has not seen. A bad file is a problem, not an exception."""
    known: dict[str, Any] = {}
    if cache:
        cache.folder.mkdir(parents=True, exist_ok=True)
        if (index := cache.folder / index_name).exists():
            known = json.loads(index.read_bytes())
    code = code_hash("data")
    stamps = [_stamp(entry, code) for entry in entries]
    new = [pair for pair in dict(zip(stamps, entries, strict=True)).items() if pair[0] not in known]
    chunks = [new[start : start + CHUNK] for start in range(0, len(new), CHUNK)]
    for done, facts in enumerate(parallel(partial(_decode_chunk, cache), chunks), 1):
        known |= facts
        progress(min(done * CHUNK, len(new)), len(new))

    result = Ingested([], [], len(new))
    unnamed, label_missing = [], []
    for stamp, entry in zip(stamps, entries, strict=True):
        if isinstance(found := known[stamp], DataError):
            result.problems.append(unusable(entry.image, found))
        else:
            if not entry.patient:
                unnamed.append(len(result.cases))
            patient = {"patient": entry.patient or found["patient"]}
            fields = vars(entry) | found | patient
            if cause := fields.pop("no_lesion"):
                label_missing.append(
                    unusable(entry.image, f"{cause}, and nor has any other: correct `mask_label`")
                )
            result.cases.append(Case(**fields))
    # Some masks may well lack the lesion's label, but not all.
    if not any(case.mask_label and case.region == "mask" for case in result.cases):
        result.problems += label_missing[:1]
    settle_people(result.cases, unnamed)
    if cache and new:
        with atomic(index) as scratch:
            usable = {stamp: known[stamp] for stamp in stamps if isinstance(known[stamp], dict)}
            scratch.write_text(json.dumps(usable))
    return result

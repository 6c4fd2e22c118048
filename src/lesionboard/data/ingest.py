"""Decode each case once, into a cache that is keyed by content and refills on demand."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from xxhash import xxh3_128_hexdigest

from lesionboard.data.calipers import has_calipers
from lesionboard.data.case import Case, Entry
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import LastFile, read_entry
from lesionboard.data.detached import with_data_files
from lesionboard.data.listing import Problem, unusable
from lesionboard.data.people import settle_people
from lesionboard.data.scan_cache import ScanCache, key_of, serialise
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.runtime import Progress, in_threads, quietly
from lesionboard.versioning import code_hash

CHUNK, LONGEST_CHUNK = 16, 512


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


def _decode(entry: Entry, cache: ScanCache | None, last: LastFile) -> dict[str, Any] | DataError:
    try:
        scan, stack = read_entry(entry, last)
    except DataError as error:
        return DataError(str(error))  # without the traceback, which holds the file's bytes
    parts = serialise(scan)
    key = key_of(parts)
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
    last = LastFile()
    return {stamp: _decode(entry, cache, last) for stamp, entry in chunk}


def _chunks(pairs: list[tuple[str, Entry]]) -> list[list[tuple[str, Entry]]]:
    """A file's rows go together, so that it is read once, and forwards, in case it is compressed."""
    chunks: list[list[tuple[str, Entry]]] = []
    for stamp, entry in sorted(pairs, key=lambda p: (p[1].path, p[1].masks, p[1].frame or 0)):
        same_file = bool(chunks) and chunks[-1][-1][1].path == entry.path
        if not chunks or len(chunks[-1]) >= (LONGEST_CHUNK if same_file else CHUNK):
            chunks.append([])
        chunks[-1].append((stamp, entry))
    return chunks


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
    before = len(known)
    for facts in parallel(partial(_decode_chunk, cache), _chunks(new)):
        known |= facts
        progress(len(known) - before, len(new))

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

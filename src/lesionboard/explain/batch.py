"""Explanations for many cases, as files."""

from collections.abc import Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

from lesionboard.data.case import Entry
from lesionboard.data.clinical import Facts
from lesionboard.data.decode import LastFile, read_entry
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.explain.ensemble import MapChoice, explain_scan
from lesionboard.explain.overlay import overlay
from lesionboard.inference.answers import Verdict
from lesionboard.inference.batch import Answered, file_name, for_model, header_id, with_examinations
from lesionboard.inference.model import Model
from lesionboard.runtime import Progress, counted

TABLE = "explanations.csv"
HEADER = (
    "image",
    "overlay",
    "prediction",
    "probability",
    "map",
    "consistency",
    "features",
    "region",
    "parts",
    "lesion_prediction",
    "lesion_probability",
    "lesion_parts",
)


def files_to_write(entries: Sequence[Entry], out: Path) -> list[Path]:
    return [out / TABLE, *(out / file_name(*each) for each in enumerate(entries, 1))]


def write_explanations(
    model: Model, entries: Sequence[Entry], out: Path, choice: MapChoice, progress: Progress
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    last, problems = LastFile(), list[Problem]()
    maps: list[list[Any]] = []  # a tumour map has no prediction, and so is in no examination

    def explained(number: int, entry: Entry) -> Answered | Problem | None:
        try:
            scan, stack = read_entry(for_model(model, entry), last)
            found = explain_scan(model, scan, choice, Facts.of(entry))
        except DataError as error:
            return unusable(entry.image, error)
        overlay(found.scan, found.heat).save(out / file_name(number, entry), compress_level=1)
        drivers = (f"{member}: {', '.join(named)}" for member, named in found.features.items())
        cells = {
            "image": entry.image,
            "overlay": file_name(number, entry),
            "map": "; ".join(f"{member}: {method}" for member, method in found.methods.items()),
            "consistency": found.consistency,
            "features": "; ".join(drivers),
        }
        if found.prediction is None:
            maps.append(list(map(cells.get, HEADER)))
            return None
        cells |= _reasons(found.prediction) | {"region": found.prediction.region}
        return Answered(found.prediction, header_id(stack), cells)

    results = counted(starmap(explained, enumerate(entries, 1)), len(entries), progress)
    rows = [
        list(map((result.cells | (_reasons(joint, "lesion_") if joint else {})).get, HEADER))
        for result, joint in with_examinations(model, entries, results, problems)
        if isinstance(result, Answered)
    ]
    write_table(out / TABLE, HEADER, rows + maps)
    raise_fatal(problems)


def _reasons(answer: Verdict, lead: str = "") -> dict[str, Any]:
    return {
        f"{lead}prediction": answer.prediction,
        f"{lead}probability": answer.probabilities[answer.prediction],
        f"{lead}parts": "; ".join(f"{name}: {odds:+.2f}" for name, odds in answer.parts.items()),
    }

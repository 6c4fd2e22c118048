"""Explanations for many cases, as files."""

from collections.abc import Sequence
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.listing import raise_fatal, unusable
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.explain.ensemble import MapChoice, explain_scan
from lesionboard.explain.overlay import overlay
from lesionboard.inference.batch import file_name, for_model, read
from lesionboard.inference.model import Model
from lesionboard.runtime import Progress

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
)


def files_to_write(entries: Sequence[Entry], out: Path) -> list[Path]:
    return [out / TABLE, *(out / file_name(*each) for each in enumerate(entries, 1))]


def write_explanations(
    model: Model, entries: Sequence[Entry], out: Path, choice: MapChoice, progress: Progress
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows, problems = [], []
    for number, entry in enumerate(entries, 1):
        try:
            scan = read(for_model(model, entry))
            found = explain_scan(model, scan, choice)
        except DataError as error:
            problems.append(unusable(entry.image, error))
            continue
        name = file_name(number, entry)
        overlay(found.scan, found.heat).save(out / name, compress_level=1)
        answer = found.prediction
        drivers = (
            f"{member}: {', '.join(features)}" for member, features in found.features.items()
        )
        rows.append(
            [
                entry.image,
                name,
                answer and answer.prediction,
                answer and answer.probabilities[answer.prediction],
                "; ".join(f"{member}: {method}" for member, method in found.methods.items()),
                found.consistency,
                "; ".join(drivers),
                answer and answer.region,
            ]
        )
        progress(number, len(entries))
    write_table(out / TABLE, HEADER, rows)
    raise_fatal(problems)

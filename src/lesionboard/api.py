"""The Python API: each command as a function. Heavy libraries load only where they are needed."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from lesionboard.console import progress, say
from lesionboard.data.listing import raise_fatal, unmatched_labels
from lesionboard.data.reading import Reading
from lesionboard.errors import ParamsError
from lesionboard.files import atomic
from lesionboard.spec import Spec, explained

if TYPE_CHECKING:
    from lesionboard.data.audit import Audit
    from lesionboard.data.case import Entry
    from lesionboard.ensemble.records import Findings
    from lesionboard.inference.model import Model
    from lesionboard.lifecycle.promotion import Promotion
    from lesionboard.lifecycle.scoring import Evaluation
    from lesionboard.tracking.registry import Version

Place = str | Path
S = TypeVar("S", bound=Spec)
Settings = Mapping[str, Any] | Sequence[str]


class ReadingOptions(TypedDict, total=False):
    columns: Mapping[str, str]  # role: the sheet's own name for it
    patient_pattern: str | None
    labels: Mapping[str, str | None]  # label: its class, or None to leave it out
    mask_label: str | int | None
    unusable: Literal["stop", "leave_out"]


def _checked(schema: type[S], values: Any) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise explained(error, "Options", schema) from error


def _reading(model: Place | Model, source: Place, options: ReadingOptions) -> Reading:
    from lesionboard.lifecycle.remembered import recall

    return recall(model, Path(source), _checked(Reading, options))


def _assignments(settings: Settings) -> list[str]:
    if isinstance(settings, Mapping):
        return [f"{key}={json.dumps(value, default=str)}" for key, value in settings.items()]
    return list(settings)


def init(
    study: Place,
    data: Place | Sequence[Place] = (),
    *,
    external: Place | Sequence[Place] = (),
    preset: str | None = None,
    settings: Settings = (),
    **reading: Unpack[ReadingOptions],
) -> Path:
    """Create a study. Several data sets are pooled; with none, it uses simulated liver phantoms."""
    from lesionboard.study.create import create_study

    data, external = ([given] if isinstance(given, Place) else given for given in (data, external))
    options = _checked(Reading, reading)
    for line in create_study(Path(study), data, external, preset, options, _assignments(settings)):
        say(line)
    return Path(study)


def run(study: Place = ".", settings: Settings = (), accept_removals: bool = False) -> Findings:
    """Write `settings` (dotted keys) to params.yaml, and bring the whole pipeline up to date.

    `accept_removals` confirms that many cases are gone from a source on purpose.
    """
    from lesionboard.ensemble.records import Findings
    from lesionboard.evaluation.positive import no_positive_class
    from lesionboard.study.pipeline import run_pipeline

    run_pipeline(Path(study), _assignments(settings), say, accept_removals=accept_removals)
    findings = Findings.model_validate_json(Path(study, "outputs", "findings.json").read_bytes())
    if findings.assessments["oof"].summary.positive_class is None:
        say(no_positive_class(findings.classes))
    return findings


def audit(data: Place, **reading: Unpack[ReadingOptions]) -> Audit:
    """What is in a data set, and what is wrong with it."""
    from lesionboard.data import audit as auditing
    from lesionboard.data.copies.duplicates import picture_groups
    from lesionboard.data.ingest import ingest
    from lesionboard.data.readers.data_sets import read_data
    from lesionboard.data.readers.public import resolve_data

    options = _checked(Reading, reading)
    listing = read_data(resolve_data(data), options)
    with progress("Decoding") as update:
        found = ingest(listing.entries, progress=update)
    problems = listing.problems + found.problems
    if not found.cases:
        raise_fatal(problems)
    problems += unmatched_labels(options, listing.labels)
    return auditing.audit(found.cases, picture_groups(found.cases), problems)


def preview(
    image: Place,
    out: Place,
    *,
    mask: Place | None = None,
    mask_label: str | int | None = None,
    box: tuple[int, int, int, int] | None = None,
    frame: int | None = None,
    phase: str | int | None = None,
) -> None:
    """Write the image as it is decoded, with the region that would be used."""
    from lesionboard.data.case import Box
    from lesionboard.explain.preview import write_preview
    from lesionboard.lifecycle.overwriting import files_behind, keep_apart

    inputs = [image, mask] if mask else [image]
    keep_apart([Path(out)], files_behind(inputs))
    for line in write_preview(
        Path(image),
        Path(out),
        mask=Path(mask) if mask else None,
        mask_label=_checked(Reading, {"mask_label": mask_label}).mask_label,
        box=Box(*box) if box else None,
        frame=frame,
        phase=None if phase is None else str(phase),
    ):
        say(line)


def load(model: Place | Model) -> Model:
    """A study's champion, an exported bundle, or models:/NAME@ALIAS."""
    from lesionboard.lifecycle.models import load_model

    return load_model(model) if isinstance(model, Place) else model


def _unlabelled(
    source: Place, reading: Reading, region: Mapping[str, Any]
) -> tuple[list[Entry], list[Path]]:
    """The cases, and every file that they come from."""
    from lesionboard.data.case import Box
    from lesionboard.data.readers.data_sets import read_data
    from lesionboard.data.readers.unused_masks import needs_masks
    from lesionboard.lifecycle.overwriting import files_behind

    listing = read_data(Path(source), reading, labelled=False)
    raise_fatal(listing.problems)
    for problem in listing.problems:
        say(f"{problem.message}.")
    masks = (str(region["mask"]),) if region["mask"] else ()
    if any(value is not None for value in region.values()):
        entry, *others = listing.entries
        if others:
            raise ParamsError(
                "A mask, box, frame or phase is for one image: for several, use a sheet's columns"
            )
        entry.box = Box(*region["box"]) if region["box"] else entry.box
        entry.frame = entry.frame if region["frame"] is None else region["frame"]
        entry.phase = entry.phase if region["phase"] is None else str(region["phase"])
        if masks and needs_masks(entry, masks, reading.regions):
            entry.masks = masks
    named = [*masks, *(entry.path for entry in listing.entries)]
    return listing.entries, [*listing.files.values(), *files_behind(named)]


def _model_files(model: Place | Model, loaded: Model) -> list[Path]:
    from lesionboard.lifecycle.overwriting import model_files

    return model_files(model if isinstance(model, Place) else loaded.folder, loaded.folder)


def predict(
    model: Place | Model,
    source: Place,
    out: Place,
    *,
    mask: Place | None = None,
    box: tuple[int, int, int, int] | None = None,
    frame: int | None = None,
    phase: str | int | None = None,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Write a CSV row for each case of an image, a folder or a sheet. For one case, see `load`."""
    from lesionboard.data.readers.data_sets import is_label_sheet
    from lesionboard.inference.batch import write_predictions
    from lesionboard.lifecycle.overwriting import keep_apart
    from lesionboard.lifecycle.remembered import for_models

    loaded, out = load(model), Path(out)
    options = for_models(_reading(model, source, reading), loaded.manifest)
    region = {"mask": mask, "box": box, "frame": frame, "phase": phase}
    entries, inputs = _unlabelled(source, options, region)
    # A folder's sheet is part of it, even one that prediction does not read.
    if out.resolve().is_relative_to(Path(source).resolve()) and is_label_sheet(out):
        inputs.append(out)
    keep_apart([out], inputs + _model_files(model, loaded))
    with progress("Predicting") as update:
        write_predictions(loaded, entries, out, update)


def explain_cases(
    model: Place | Model,
    source: Place,
    out: Place,
    *,
    map: Literal["highest_mass", "weighted"] = "highest_mass",
    mask: Place | None = None,
    box: tuple[int, int, int, int] | None = None,
    frame: int | None = None,
    phase: str | int | None = None,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Write an overlay for each case, and explanations.csv, into the folder `out`."""
    from lesionboard.explain.batch import files_to_write, write_explanations
    from lesionboard.lifecycle.overwriting import keep_apart

    if Path(out).exists() and Path(source).exists() and Path(out).samefile(source):
        raise ParamsError(f"{out} is an input too: choose another name for the output")
    region = {"mask": mask, "box": box, "frame": frame, "phase": phase}
    entries, inputs = _unlabelled(source, _reading(model, source, reading), region)
    loaded = load(model)
    keep_apart(files_to_write(entries, Path(out)), inputs + _model_files(model, loaded))
    with progress("Explaining") as update:
        write_explanations(loaded, entries, Path(out), map, update)


def evaluate(model: Place | Model, data: Place, **reading: Unpack[ReadingOptions]) -> Evaluation:
    """Scores with intervals. The model's own training patients are left out of the headline."""
    from lesionboard.data.readers.public import resolve_data
    from lesionboard.lifecycle import scoring

    with progress("Predicting") as update:
        return scoring.evaluate(
            load(model), resolve_data(data), _reading(model, data, reading), update
        )


def ensemble_predictions(
    predictions: Place, out: Place, *, settings: Settings = (), positive_class: str | None = None
) -> Findings:
    """Combine, prune and test models trained anywhere.

    `settings` are params.yaml's `ensemble` and `trust` keys."""
    from lesionboard.ensemble.settings import Ensembling, Trust
    from lesionboard.lifecycle.outside import PAPER_COMBINERS, combine
    from lesionboard.lifecycle.overwriting import keep_apart
    from lesionboard.study.params import assign

    written = (
        "combined.csv",
        "findings.json",
        "metrics.json",
        "report.html",
        "tables/*",
        "figures/*",
    )
    keep_apart([file for name in written for file in Path(out).glob(name)], [Path(predictions)])
    document: dict[str, Any] = {"combiners": PAPER_COMBINERS}
    assign(document, [line.removeprefix("ensemble.") for line in _assignments(settings)])
    trust = _checked(Trust, document.pop("trust", {}))
    ensembling = _checked(Ensembling, document)
    with progress("Comparing ensembles") as update:
        return combine(Path(predictions), Path(out), ensembling, trust, positive_class, update)


def _with_registry(study: Place, action: Callable[[Any, str], Any]) -> Any:
    from lesionboard.lifecycle.models import open_registry
    from lesionboard.tracking.store import clear_errors

    with clear_errors():
        return action(*open_registry(study))


def models(study: Place = ".") -> list[Version]:
    """The registered versions, oldest first."""
    return _with_registry(study, lambda registry, _: registry.versions())


def promote(
    study: Place = ".",
    *,
    version: str | int | None = None,
    data: Place | None = None,
    force: str | None = None,
    **reading: Unpack[ReadingOptions],
) -> Promotion:
    """Make the challenger the champion, if it is no worse. `force` is a reason to do so regardless."""
    from lesionboard.lifecycle import promotion

    options = (
        None if version is None else str(version),
        Path(data) if data else None,
        _reading(study, data or "", reading),
        force,
    )
    return _with_registry(study, lambda registry, _: promotion.promote(registry, study, *options))


def rollback(study: Place = ".") -> str:
    """Return to the previous champion, and give its version."""
    return _with_registry(study, lambda registry, _: registry.roll_back())


def recalibrate(
    study: Place,
    data: Place,
    *,
    sensitivity: float | None = None,
    **reading: Unpack[ReadingOptions],
) -> str:
    """Refit calibration and threshold on a labelled sample, and give the new version."""
    from lesionboard.lifecycle import recalibration

    options = Path(data), _reading(study, data, reading), sensitivity
    return _with_registry(
        study, lambda registry, alias: recalibration.recalibrate(registry, alias, *options)
    )


def export(study: Place, out: Place, *, version: str | int | None = None) -> None:
    """Write a bundle, with its model card, that runs with no MLflow."""
    from lesionboard.lifecycle.model_card import scoring_caveat

    if Path(out).exists() and (not Path(out).is_dir() or any(Path(out).iterdir())):
        raise ParamsError(f"{out} exists and is not empty: choose a new folder")

    def write(registry: Any, alias: str) -> None:
        found = registry.get(str(version or alias))
        model = registry.load(found.version)
        with atomic(Path(out), durable=True) as scratch:
            shutil.copytree(model.folder, scratch)
            card, caveat = registry.card(found), scoring_caveat(model.manifest)
            card += "" if caveat in card else caveat
            (scratch / "card.md").write_text(card, encoding="utf-8")
            (scratch / "version.txt").write_text(found.version)

    _with_registry(study, write)

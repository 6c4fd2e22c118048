"""Loading a model, and predicting, explaining and scoring with it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from lesionboard.api.options import (
    Place,
    ReadingOptions,
    reading_for,
)
from lesionboard.console import progress, say
from lesionboard.data.listing import raise_fatal
from lesionboard.data.reading import Reading
from lesionboard.errors import ParamsError

if TYPE_CHECKING:
    from lesionboard.data.case import Entry
    from lesionboard.inference.drift import Drift
    from lesionboard.inference.model import Model
    from lesionboard.lifecycle.scoring import Evaluation


def load(model: Place | Model) -> Model:
    """Load a model, to predict one case at a time.

    Parameters
    ----------
    model : str, Path or Model
        A study (its champion), an exported bundle, `models:/NAME@ALIAS` or a loaded model.

    Returns
    -------
    Model
        The model. One that was already loaded is returned as it is.

    Examples
    --------
    >>> model = lesionboard.load("breast")  # doctest: +SKIP
    >>> model.predict("scan.png", mask="scan-mask.png").probabilities  # doctest: +SKIP
    """
    from lesionboard.lifecycle.models import load_model

    return load_model(model) if isinstance(model, Place) else model


def _unlabelled(
    source: Place, reading: Reading, region: Mapping[str, Any], model: Model
) -> tuple[list[Entry], list[Path]]:
    """The cases, and every file that they come from."""
    from lesionboard.data.case import Box
    from lesionboard.data.clinical import absence_note, given_cells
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
                "A mask, box, click, frame, phase or clinical value is for one image: for several, use a "
                "sheet's columns"
            )
        entry.box = Box(*region["box"]) if region["box"] else entry.box
        entry.click = region["click"]
        entry.frame = entry.frame if region["frame"] is None else region["frame"]
        entry.phase = entry.phase if region["phase"] is None else str(region["phase"])
        if masks and needs_masks(entry, masks, reading.regions):
            entry.masks = masks
        entry.columns |= given_cells(region["clinical"], model.manifest.variables)
    if note := absence_note(listing.entries, model.manifest.variables, str(source)):
        say(note)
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
    masks: Place | None = None,
    mask: Place | None = None,
    box: tuple[int, int, int, int] | None = None,
    click: tuple[int, int] | None = None,
    frame: int | None = None,
    phase: str | int | None = None,
    clinical: Mapping[str, Any] | None = None,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Write a CSV row of predictions for each case. For a single case, see `load`.

    Parameters
    ----------
    model : str, Path or Model
        A study (its champion), an exported bundle, `models:/NAME@ALIAS` or a loaded model.
    source : str or Path
        An image, a folder or a sheet. Labels are not needed.
    out : str or Path
        The CSV file to write. docs/commands.md lists its columns.
    masks : str or Path, optional
        A folder for the masks that the finder draws, which the column `found_mask` names.
    mask : str or Path, optional
        The lesion's mask, for a single image.
    box : tuple of int, optional
        The lesion's box as (x, y, width, height) in pixels, for a single image.
    click : tuple of int, optional
        A point in the lesion as (x, y), which steers the finder, for a single image.
    frame : int, optional
        The frame of a single volume or cine loop.
    phase : str or int, optional
        The phase of a single image that has several.
    clinical : dict, optional
        The clinical variables' values by name, for a single image.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Examples
    --------
    >>> lesionboard.predict("breast", "new/cases.csv", "predictions.csv")  # doctest: +SKIP
    """
    from lesionboard.data.readers.data_sets import is_label_sheet
    from lesionboard.inference.batch import file_name, write_predictions
    from lesionboard.lifecycle.overwriting import refuse_overwrite
    from lesionboard.lifecycle.remembered import for_models

    loaded, out = load(model), Path(out)
    options = for_models(reading_for(model, source, reading), loaded.manifest)
    region = {"mask": mask, "box": box, "click": click, "frame": frame, "phase": phase}
    entries, inputs = _unlabelled(source, options, region | {"clinical": clinical}, loaded)
    # A folder's sheet is part of it, even one that prediction does not read.
    if out.resolve().is_relative_to(Path(source).resolve()) and is_label_sheet(out):
        inputs.append(out)
    if masks and not loaded.manifest.finder:
        raise ParamsError(
            "This model has no finder, so there are no masks to write: leave out --masks"
        )
    folder = Path(masks) if masks else None
    written = [folder / file_name(*each) for each in enumerate(entries, 1)] if folder else []
    refuse_overwrite([out, *written], inputs + _model_files(model, loaded))
    with progress("Predicting") as update:
        write_predictions(loaded, entries, out, update, folder)


def explain_cases(
    model: Place | Model,
    source: Place,
    out: Place,
    *,
    map: Literal["highest_mass", "weighted"] = "highest_mass",
    mask: Place | None = None,
    box: tuple[int, int, int, int] | None = None,
    click: tuple[int, int] | None = None,
    frame: int | None = None,
    phase: str | int | None = None,
    clinical: Mapping[str, Any] | None = None,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Write an attention overlay for each case, and explanations.csv.

    Parameters
    ----------
    model : str, Path or Model
        A study (its champion), an exported bundle, `models:/NAME@ALIAS` or a loaded model.
    source : str or Path
        An image, a folder or a sheet. Labels are not needed.
    out : str or Path
        The folder to write into.
    map : {"highest_mass", "weighted"}, default="highest_mass"
        Show the map of the member with the highest mass, or the members' maps weighted by mass.
        A member's mass is its out-of-fold accuracy times its probability for the answer.
    mask : str or Path, optional
        The lesion's mask, for a single image.
    box : tuple of int, optional
        The lesion's box as (x, y, width, height) in pixels, for a single image.
    click : tuple of int, optional
        A point in the lesion as (x, y), which steers the finder, for a single image.
    frame : int, optional
        The frame of a single volume or cine loop.
    phase : str or int, optional
        The phase of a single image that has several.
    clinical : dict, optional
        The clinical variables' values by name, for a single image.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Examples
    --------
    >>> lesionboard.explain_cases("breast", "new/cases.csv", "overlays")  # doctest: +SKIP
    """
    from lesionboard.explain.batch import files_to_write, write_explanations
    from lesionboard.lifecycle.overwriting import refuse_overwrite

    if Path(out).exists() and Path(source).exists() and Path(out).samefile(source):
        raise ParamsError(f"{out} is an input too: choose another name for the output")
    region = {"mask": mask, "box": box, "click": click, "frame": frame, "phase": phase}
    loaded, options = load(model), reading_for(model, source, reading)
    entries, inputs = _unlabelled(source, options, region | {"clinical": clinical}, loaded)
    refuse_overwrite(files_to_write(entries, Path(out)), inputs + _model_files(model, loaded))
    with progress("Explaining") as update:
        write_explanations(loaded, entries, Path(out), map, update)


def evaluate(model: Place | Model, data: Place, **reading: Unpack[ReadingOptions]) -> Evaluation:
    """Score a model on a labelled data set, with 95% intervals.

    Patients that the model was trained on are left out of the headline scores.

    Parameters
    ----------
    model : str, Path or Model
        A study (its champion), an exported bundle, `models:/NAME@ALIAS` or a loaded model.
    data : str or Path
        A labelled data set: a label sheet or a folder. See docs/data.md.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label`, `unusable`
        and `readers`. See `lesionboard.api.ReadingOptions`.

    Returns
    -------
    Evaluation
        What `lesionboard evaluate --json` prints.

    Examples
    --------
    >>> lesionboard.evaluate("breast", "other-hospital/labels.csv")  # doctest: +SKIP
    """
    from lesionboard.data.readers.public import resolve_data
    from lesionboard.lifecycle import scoring

    with progress("Predicting") as update:
        return scoring.evaluate(
            load(model), resolve_data(data), reading_for(model, data, reading), update
        )


def drift(model: Place | Model, source: Place, **reading: Unpack[ReadingOptions]) -> Drift:
    """Test whether a batch of cases has moved away from the model's training cases.

    For a study or a `models:/` address, the result is logged as a run too.

    Parameters
    ----------
    model : str, Path or Model
        A study (its champion), an exported bundle, `models:/NAME@ALIAS` or a loaded model.
    source : str or Path
        A folder or a sheet of at least 20 cases. Labels are not needed.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Returns
    -------
    Drift
        What `lesionboard drift --json` prints: `drifted`, and which aspects `moved`.

    Examples
    --------
    >>> lesionboard.drift("breast", "last-month").moved  # doctest: +SKIP
    """
    from lesionboard.inference.drift import DriftTest
    from lesionboard.inference.manifest import FILE_NAME
    from lesionboard.lifecycle.drift import log_drift, observe_all
    from lesionboard.lifecycle.remembered import for_models

    started, loaded = time.time(), load(model)
    test, options = (
        DriftTest(loaded),
        for_models(reading_for(model, source, reading), loaded.manifest),
    )
    entries, _ = _unlabelled(source, options, {"mask": None}, loaded)
    with progress("Predicting") as update:
        found = test(observe_all(loaded, entries, update))
    if isinstance(model, Place) and not Path(model, FILE_NAME).exists():
        log_drift(model, loaded, found, started)
    return found

"""The commands. Each parses its options, calls the API and prints."""

import importlib
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

import lesionboard
from lesionboard.cli.options import (
    Box,
    Click,
    Clinical,
    Columns,
    Data,
    Frame,
    Input,
    Json,
    Labels,
    Mask,
    MaskLabel,
    Model,
    Out,
    Pattern,
    Phase,
    Readers,
    Registry,
    Settings,
    Study,
    Unusable,
    Version,
    click_option,
    clinical_option,
    reading_options,
    region_options,
)
from lesionboard.presets import preset_names

app = typer.Typer(
    help="Calibrated ensemble classifiers for ultrasound, mammography and MRI.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show() -> Any:
    return importlib.import_module("lesionboard.cli.output")


@app.command()
def init(
    study: Study,
    data: Annotated[
        list[str] | None, Option(help="DATA, or breastmnist. Repeat to pool sets.")
    ] = None,
    external: Annotated[list[str] | None, Option(help="DATA to test on only. Repeatable.")] = None,
    preset: Annotated[str | None, Option(help=f"One of {', '.join(preset_names())}.")] = None,
    settings: Settings = None,
    columns: Columns = None,
    patient_pattern: Pattern = None,
    mask_label: MaskLabel = None,
    labels: Labels = None,
    unusable: Unusable = None,
) -> None:
    """Create a study. With no --data, it uses simulated liver phantoms."""
    reading = reading_options(columns, mask_label, patient_pattern, labels, unusable)
    lesionboard.init(
        study,
        data or (),
        external=external or (),
        preset=preset,
        settings=settings or (),
        **reading,
    )
    _show().created(study, copied=bool(data))


@app.command()
def run(
    study: Study = Path(),
    settings: Settings = None,
    accept_removals: Annotated[
        bool, Option("--accept-removals", help="Go on though many cases are gone from a source.")
    ] = False,
) -> None:
    """Run the whole pipeline, through DVC. Only what changed is done again."""
    _show().finished(lesionboard.run(study, settings or (), accept_removals), study)


@app.command()
def audit(
    data: Data,
    json: Json = False,
    columns: Columns = None,
    patient_pattern: Pattern = None,
    mask_label: MaskLabel = None,
    labels: Labels = None,
) -> None:
    """Show what is in a data set, and what is wrong with it."""
    found = lesionboard.audit(data, **reading_options(columns, mask_label, patient_pattern, labels))
    (_show().as_json if json else _show().audit)(found)


@app.command()
def preview(
    image: Path,
    out: Out,
    mask: Mask = None,
    mask_label: MaskLabel = None,
    box: Box = None,
    frame: Frame = None,
    phase: Phase = None,
) -> None:
    """Write an image as it is decoded, with its region, as PNG."""
    lesionboard.preview(
        image, out, mask_label=mask_label, **region_options(mask, box, frame, phase)
    )


@app.command()
def predict(
    model: Model,
    source: Input,
    out: Out,
    masks: Annotated[Path | None, Option(help="A folder for the masks that are found.")] = None,
    mask: Mask = None,
    box: Box = None,
    click: Click = None,
    frame: Frame = None,
    phase: Phase = None,
    clinical: Clinical = None,
    columns: Columns = None,
    mask_label: MaskLabel = None,
) -> None:
    """Write a CSV row for each case."""
    lesionboard.predict(
        model,
        source,
        out,
        masks=masks,
        click=click_option(click),
        clinical=clinical_option(clinical),
        **region_options(mask, box, frame, phase),
        **reading_options(columns, mask_label),
    )


@app.command()
def evaluate(
    model: Model,
    data: Data,
    json: Json = False,
    columns: Columns = None,
    patient_pattern: Pattern = None,
    mask_label: MaskLabel = None,
    labels: Labels = None,
    unusable: Unusable = None,
    readers: Readers = None,
) -> None:
    """Score a model on a labelled set, with intervals."""
    found = lesionboard.evaluate(
        model,
        data,
        readers=readers or (),
        **reading_options(columns, mask_label, patient_pattern, labels, unusable),
    )
    (_show().as_json if json else _show().evaluation)(found)


@app.command()
def explain(
    model: Model,
    source: Input,
    out: Out,
    map: Annotated[
        Literal["highest_mass", "weighted"], Option(help="One member's map, or all.")
    ] = "highest_mass",
    mask: Mask = None,
    box: Box = None,
    click: Click = None,
    frame: Frame = None,
    phase: Phase = None,
    clinical: Clinical = None,
    columns: Columns = None,
    mask_label: MaskLabel = None,
) -> None:
    """Write an attention overlay for each case."""
    lesionboard.explain_cases(
        model,
        source,
        out,
        map=map,
        click=click_option(click),
        clinical=clinical_option(clinical),
        **region_options(mask, box, frame, phase),
        **reading_options(columns, mask_label),
    )


@app.command()
def ensemble(
    predictions: Path,
    out: Out,
    settings: Settings = None,
    positive_class: Annotated[
        str | None, Option(help="The class that sensitivity refers to.")
    ] = None,
) -> None:
    """Combine, prune and test models that were trained anywhere."""
    found = lesionboard.ensemble_predictions(
        predictions, out, settings=settings or (), positive_class=positive_class
    )
    _show().scores(found, out / "report.html")


@app.command()
def models(study: Registry = ".", json: Json = False) -> None:
    """List the registered versions."""
    (_show().as_json if json else _show().versions)(lesionboard.models(study))


@app.command()
def promote(
    study: Registry = ".",
    version: Version = None,
    data: Annotated[
        Path | None, Option(help="Compare on this set, not the study's test set.")
    ] = None,
    force: Annotated[
        str | None, Option(help="Promote regardless, and record why.", metavar="REASON")
    ] = None,
    columns: Columns = None,
    patient_pattern: Pattern = None,
    mask_label: MaskLabel = None,
    labels: Labels = None,
    unusable: Unusable = None,
) -> None:
    """Make the challenger the champion, if it is no worse on held-out patients."""
    done = lesionboard.promote(
        study,
        version=version,
        data=data,
        force=force,
        **reading_options(columns, mask_label, patient_pattern, labels, unusable),
    )
    print(f"Version {done.version} is the champion: {done.evidence}.")


@app.command()
def rollback(study: Registry = ".") -> None:
    """Return to the previous champion."""
    print(f"Version {lesionboard.rollback(study)} is the champion again.")


@app.command()
def recalibrate(
    study: Model,
    data: Data,
    sensitivity: Annotated[
        float | None, Option(min=0.01, max=1, help="The threshold's target.")
    ] = None,
    columns: Columns = None,
    patient_pattern: Pattern = None,
    mask_label: MaskLabel = None,
    labels: Labels = None,
    unusable: Unusable = None,
) -> None:
    """Refit calibration and threshold on a sample from a new hospital, as a new version."""
    version = lesionboard.recalibrate(
        study,
        data,
        sensitivity=sensitivity,
        **reading_options(columns, mask_label, patient_pattern, labels, unusable),
    )
    print(f"Registered as version {version}.")


@app.command()
def distil(
    study: Study = Path(),
    backbone: Annotated[str | None, Option(help="The student's network.")] = None,
    json: Json = False,
) -> None:
    """Train one small, fast network on the ensemble's outputs, as a challenger."""
    (_show().as_json if json else _show().distillation)(
        lesionboard.distil(study, backbone=backbone)
    )


@app.command()
def clean(study: Study = Path()) -> None:
    """Reclaim disk space, keeping every version and commit."""
    _show().freed(lesionboard.clean(study))


@app.command()
def export(out: Out, study: Registry = ".", version: Version = None) -> None:
    """Write a bundle that runs with no MLflow."""
    lesionboard.export(study, out, version=version)


@app.command()
def reproduce(out: Out, study: Study = Path(), version: Version = None, json: Json = False) -> None:
    """Rebuild a version from its commit and data. Status 1 if the bundle is not identical."""
    found = lesionboard.reproduce(study, out, version=version)
    (_show().as_json if json else _show().reproduction)(found)
    raise typer.Exit(0 if found.identical else 1)


@app.command()
def drift(
    model: Model,
    source: Input,
    json: Json = False,
    columns: Columns = None,
    mask_label: MaskLabel = None,
) -> None:
    """Test whether a batch of images has moved away from the training data. It needs no labels."""
    found = lesionboard.drift(model, source, **reading_options(columns, mask_label))
    (_show().as_json if json else _show().drift)(found)


@app.command()
def serve(
    model: Model = ".",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    host: Annotated[
        str, Option(help="Any address but loopback needs LESIONBOARD_API_KEY.")
    ] = "127.0.0.1",
) -> None:
    """Serve a model over REST, with a web page. It follows the alias as that moves."""
    from lesionboard.serving.server import serve

    serve(model, host, port, os.environ.get("LESIONBOARD_API_KEY"))


@app.command()
def ui(study: Study = Path(), port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open MLflow's UI on a study's store."""
    from lesionboard.tracking.ui import serve_ui

    experiment = None  # the folder of `lesionboard ensemble` has no parameters
    if (study / "params.yaml").exists():
        from lesionboard.study.params import read_params

        experiment = read_params(study).name
    serve_ui(study, experiment, port)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage of the study in this folder. DVC calls this."""
    from lesionboard.runtime import collector_paused, end_with_parent

    end_with_parent()
    with collector_paused():
        module = importlib.import_module(f"lesionboard.stages.{name}")
        from lesionboard.study.attempt import recorded
    with recorded(Path(), name):
        module.run(Path())

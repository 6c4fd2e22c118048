"""Creating and running studies, and the ensemble study for outside models."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from lesionboard.api.options import (
    Place,
    ReadingOptions,
    Settings,
    assignments,
    validated,
)
from lesionboard.console import progress, say
from lesionboard.data.reading import Reading

if TYPE_CHECKING:
    from lesionboard.ensemble.records import Findings


def init(
    study: Place,
    data: Place | Sequence[Place] = (),
    *,
    external: Place | Sequence[Place] = (),
    preset: str | None = None,
    settings: Settings = (),
    **reading: Unpack[ReadingOptions],
) -> Path:
    """Create a study: a git and DVC repository with its own copy of the data.

    Parameters
    ----------
    study : str or Path
        The study's folder.
    data : str, Path or a sequence of them, optional
        The training data. Several sets are pooled. With none, liver phantoms are simulated.
    external : str, Path or a sequence of them, optional
        External test sets, which are scored but never trained on.
    preset : str, optional
        The name of the preset to start from, in place of the default.
    settings : mapping or sequence of str, optional
        Dotted keys of params.yaml with their values, or `KEY=VALUE` strings.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Returns
    -------
    Path
        The study's folder.

    Examples
    --------
    >>> lesionboard.init("breast", "scans/labels.csv")  # doctest: +SKIP
    """
    from lesionboard.study.create import create_study

    data, external = ([given] if isinstance(given, Place) else given for given in (data, external))
    options = validated(Reading, reading)
    for line in create_study(Path(study), data, external, preset, options, assignments(settings)):
        say(line)
    return Path(study)


def run(study: Place = ".", settings: Settings = (), accept_removals: bool = False) -> Findings:
    """Sync the data and run every stage of the pipeline that is out of date.

    Parameters
    ----------
    study : str or Path
        The study's folder.
    settings : mapping or sequence of str, optional
        Dotted keys with their values, or `KEY=VALUE` strings, to write to params.yaml first.
    accept_removals : bool, default=False
        Confirms that many cases were removed from a source on purpose.

    Returns
    -------
    Findings
        The scores of the members and ensembles, and which ensemble was chosen.

    Examples
    --------
    >>> findings = lesionboard.run("breast", {"ensemble.min_size": 2})  # doctest: +SKIP
    >>> findings.metrics()  # doctest: +SKIP
    """
    from lesionboard.ensemble.records import Findings
    from lesionboard.evaluation.positive import no_positive_class
    from lesionboard.study.pipeline import run_pipeline

    run_pipeline(Path(study), assignments(settings), say, accept_removals=accept_removals)
    findings = Findings.model_validate_json(Path(study, "outputs", "findings.json").read_bytes())
    if findings.assessments["oof"].summary.positive_class is None:
        say(no_positive_class(findings.classes))
    return findings


def ensemble_predictions(
    predictions: Place, out: Place, *, settings: Settings = (), positive_class: str | None = None
) -> Findings:
    """Combine, prune and test models that were trained anywhere.

    Parameters
    ----------
    predictions : str or Path
        A CSV file with a row for each case and member. See docs/commands.md.
    out : str or Path
        The folder for the report, tables and combined predictions.
    settings : mapping or sequence of str, optional
        Values for the `ensemble` and `trust` keys of params.yaml.
    positive_class : str, optional
        The class that sensitivity and the threshold refer to.

    Returns
    -------
    Findings
        The scores of the members and ensembles, and which ensemble was chosen.

    Examples
    --------
    >>> lesionboard.ensemble_predictions("predictions.csv", "result").chosen  # doctest: +SKIP
    """
    from lesionboard.ensemble.settings import Ensembling, Trust
    from lesionboard.lifecycle.outside import PAPER_COMBINERS, combine
    from lesionboard.lifecycle.overwriting import refuse_overwrite
    from lesionboard.study.params import assign

    written = (
        "combined.csv",
        "findings.json",
        "metrics.json",
        "report.html",
        "tables/*",
        "figures/*",
    )
    refuse_overwrite(
        [file for name in written for file in Path(out).glob(name)], [Path(predictions)]
    )
    document: dict[str, Any] = {"combiners": PAPER_COMBINERS}
    assign(document, [line.removeprefix("ensemble.") for line in assignments(settings)])
    trust = validated(Trust, document.pop("trust", {}))
    ensembling = validated(Ensembling, document)
    with progress("Comparing ensembles") as update:
        return combine(Path(predictions), Path(out), ensembling, trust, positive_class, update)

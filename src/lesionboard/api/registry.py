"""Listing, promoting, deriving, exporting and rebuilding registered versions."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from lesionboard.api.options import (
    Place,
    ReadingOptions,
    reading_for,
)
from lesionboard.errors import ParamsError
from lesionboard.files import atomic

if TYPE_CHECKING:
    from lesionboard.lifecycle.distillation import Distillation
    from lesionboard.lifecycle.promotion import Promotion
    from lesionboard.lifecycle.reproduction import Reproduction
    from lesionboard.tracking.registry import Version


def _with_registry(study: Place, action: Callable[[Any, str], Any]) -> Any:
    from lesionboard.lifecycle.models import open_registry
    from lesionboard.tracking.store import clear_errors

    with clear_errors():
        return action(*open_registry(study))


def _study_folder(study: Place) -> Path:
    if not Path(study, "params.yaml").is_file():
        raise ParamsError(f"{study} is not a study: give its folder, or a clone of it")
    return Path(study).resolve()


def models(study: Place = ".") -> list[Version]:
    """List a study's registered versions.

    Parameters
    ----------
    study : str or Path
        The study's folder.

    Returns
    -------
    list of Version
        The versions with their aliases and tags, oldest first.

    Examples
    --------
    >>> [version.aliases for version in lesionboard.models("breast")]  # doctest: +SKIP
    """
    return _with_registry(study, lambda registry, _: registry.versions())


def promote(
    study: Place = ".",
    *,
    version: str | int | None = None,
    data: Place | None = None,
    force: str | None = None,
    **reading: Unpack[ReadingOptions],
) -> Promotion:
    """Make the challenger the champion, if it is no worse on held-out patients.

    Parameters
    ----------
    study : str or Path
        The study's folder.
    version : str or int, optional
        The version to promote, in place of the challenger.
    data : str or Path, optional
        A labelled set to compare the two on, in place of the study's test set.
    force : str, optional
        A reason to promote whatever the comparison says. It is recorded with the version.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Returns
    -------
    Promotion
        The new champion, the version that it replaced, and the evidence.

    Examples
    --------
    >>> lesionboard.promote("breast").evidence  # doctest: +SKIP
    """
    from lesionboard.lifecycle import promotion

    options = (
        None if version is None else str(version),
        Path(data) if data else None,
        reading_for(study, data or "", reading),
        force,
    )
    return _with_registry(study, lambda registry, _: promotion.promote(registry, study, *options))


def rollback(study: Place = ".") -> str:
    """Make the previous champion the champion again.

    Parameters
    ----------
    study : str or Path
        The study's folder.

    Returns
    -------
    str
        The version that is now the champion.

    Examples
    --------
    >>> lesionboard.rollback("breast")  # doctest: +SKIP
    """
    return _with_registry(study, lambda registry, _: registry.roll_back())


def recalibrate(
    study: Place,
    data: Place,
    *,
    sensitivity: float | None = None,
    **reading: Unpack[ReadingOptions],
) -> str:
    """Refit the calibration and threshold on a labelled sample, as a new version.

    Parameters
    ----------
    study : str or Path
        The study's folder.
    data : str or Path
        A labelled data set: a label sheet or a folder. See docs/data.md.
    sensitivity : float, optional
        The target sensitivity of the new threshold.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Returns
    -------
    str
        The new version, which becomes the challenger.

    Examples
    --------
    >>> lesionboard.recalibrate("breast", "local.csv", sensitivity=0.95)  # doctest: +SKIP
    """
    from lesionboard.lifecycle import recalibration

    options = Path(data), reading_for(study, data, reading), sensitivity
    return _with_registry(
        study, lambda registry, alias: recalibration.recalibrate(registry, alias, *options)
    )


def distil(study: Place = ".", *, backbone: str | None = None) -> Distillation:
    """Train one small network on the outputs of the last run's ensemble, as a new version.

    Parameters
    ----------
    study : str or Path
        The study's folder.
    backbone : str, optional
        The student's network, in place of the usual one.

    Returns
    -------
    Distillation
        The `version`, which becomes the challenger, its size and speed, and its `gaps` to the
        teacher on held-out cases.

    Examples
    --------
    >>> lesionboard.distil("breast").gaps  # doctest: +SKIP
    """
    from lesionboard.lifecycle import distillation
    from lesionboard.study.outputs import Study

    with chdir(folder := _study_folder(study)):  # its cases' paths start from there
        return _with_registry(
            folder, lambda registry, _: distillation.distil(registry, Study(Path()), backbone)
        )


def clean(study: Place = ".") -> dict[str, int]:
    """Remove what no version and no commit needs.

    Parameters
    ----------
    study : str or Path
        The study's folder.

    Returns
    -------
    dict
        The bytes that were freed, by what they held.

    Examples
    --------
    >>> sum(lesionboard.clean("breast").values())  # doctest: +SKIP
    """
    from lesionboard.lifecycle import cleaning

    return cleaning.clean(_study_folder(study))


def export(study: Place, out: Place, *, version: str | int | None = None) -> None:
    """Write a bundle, with its model card, that runs without MLflow.

    Parameters
    ----------
    study : str or Path
        The study's folder.
    out : str or Path
        A new or empty folder.
    version : str or int, optional
        The version or alias to export, in place of the champion.

    Examples
    --------
    >>> lesionboard.export("breast", "breast-bundle", version=2)  # doctest: +SKIP
    """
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


def reproduce(study: Place, out: Place, *, version: str | int | None = None) -> Reproduction:
    """Train a registered version again, from the commit and the data that its run recorded.

    Parameters
    ----------
    study : str or Path
        The study's folder, or a clone of it. Its own files are left as they are.
    out : str or Path
        A new or empty folder, which becomes a study.
    version : str or int, optional
        The version or alias to rebuild, in place of the champion.

    Returns
    -------
    Reproduction
        Whether the bundle is `identical`, and the `differences` between the two installations.

    Examples
    --------
    >>> lesionboard.reproduce("breast", "again", version=1).identical  # doctest: +SKIP
    """
    from lesionboard.lifecycle import reproduction

    study = _study_folder(study)

    def rebuild(registry: Any, alias: str) -> Reproduction:
        return reproduction.reproduce(registry, Path(study), str(version or alias), Path(out))

    return _with_registry(study, rebuild)

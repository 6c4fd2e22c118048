"""MODEL: a study's champion, an exported bundle, or models:/NAME@ALIAS."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lesionboard.errors import ModelError
from lesionboard.inference.manifest import FILE_NAME
from lesionboard.inference.model import Model
from lesionboard.tracking.location import DATABASE, server_uri

if TYPE_CHECKING:
    from lesionboard.tracking.registry import Registry

ADDRESS = re.compile(r"models:/([^/@']+)(?:[@/](\w+))?")


@dataclass
class Watched:
    """A model that may change: `current` is cheap, and `load` takes what it returned."""

    current: Callable[[], str]
    load: Callable[[str], Model]


def open_registry(reference: str | Path) -> tuple[Registry, str]:
    """The registry of a study or an address, and the alias or version that it means."""
    from lesionboard.tracking.registry import CHAMPION, Registry
    from lesionboard.tracking.store import Store

    if address := ADDRESS.fullmatch(str(reference)):
        if not (server_uri(Path()) or Path(DATABASE).exists()):
            raise ModelError(
                f"{reference} needs a registry: set MLFLOW_TRACKING_URI, or run inside the study"
            )
        return Registry(Store(Path()), address[1]), address[2] or CHAMPION
    if not Path(reference, "params.yaml").is_file():
        raise ModelError(
            f"{reference} is not a model: give a study, a bundle folder or models:/NAME@ALIAS"
        )

    from lesionboard.inference.manifest import bundle_hash
    from lesionboard.lifecycle.register import register, unapplied_runs
    from lesionboard.study.outputs import Study

    study = Study(Path(reference))
    registry = Registry(Store(study.root), study.params.name)
    # A fresh clone after `dvc pull`, or the study after `dvc exp apply`.
    if (study.outputs / "findings.json").exists() and (study.bundle / FILE_NAME).exists():
        applied = unapplied_runs(registry.store, registry.name, bundle_hash(study.bundle))
        if registry.is_untouched() or applied:
            register(study)
    with suppress(OSError):  # a study may be served from a read-only disk
        registry.record_champion()  # its alias may have been moved in MLflow's UI
    return registry, CHAMPION


def watch(reference: str | Path) -> Watched:
    if Path(reference, FILE_NAME).exists():
        exported = Path(reference, "version.txt")
        version = exported.read_text().strip() if exported.exists() else "unregistered"
        return Watched(lambda: version, lambda _: Model(Path(reference), version=version))

    from lesionboard.tracking.store import clear_errors

    with clear_errors():
        registry, alias = open_registry(reference)
    return Watched(
        clear_errors()(lambda: registry.get(alias).version), clear_errors()(registry.load)
    )


def load_model(reference: str | Path) -> Model:
    watched = watch(reference)
    return watched.load(watched.current())

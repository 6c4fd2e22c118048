"""`lesionboard init`."""

import re
import shutil
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

import jinja2

from lesionboard.data.ingest import ingest
from lesionboard.data.listing import raise_fatal
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.readers.public import resolve_data
from lesionboard.data.reading import Reading
from lesionboard.errors import LesionboardError, ParamsError, suggestion
from lesionboard.presets import PRESETS, preset_names
from lesionboard.study.history import AUTHOR, git, quiet_dvc
from lesionboard.study.listed_keys import list_every_key
from lesionboard.study.params import assign, parse_yaml, validate, write_document
from lesionboard.study.sync import sync

TEMPLATES = Path(__file__).parent / "templates"
SIMULATED_PATIENTS = 100


def study_document(name: str, preset: str) -> Any:
    """params.yaml, with the template's comments."""
    if preset not in (known := preset_names()):
        raise ParamsError(f"Unknown preset {preset!r}: {suggestion(preset, known)}")
    document = parse_yaml((TEMPLATES / "params.yaml").read_bytes(), "The template")
    document["name"] = name
    for key, value in parse_yaml((PRESETS / f"{preset}.yaml").read_bytes(), preset).items():
        if isinstance(value, dict) and document[key]:
            document[key].update(value)
        else:
            document[key] = value
    return document


def pipeline_text(simulated: bool) -> str:
    template = jinja2.Template(
        (TEMPLATES / "dvc.yaml.jinja").read_text(), keep_trailing_newline=True
    )
    return template.render(simulated=simulated)


def create_study(
    study: Path,
    data: Sequence[str | Path],
    external: Sequence[str | Path],
    preset: str | None,
    reading: Reading,
    settings: Sequence[str] = (),
) -> list[str]:
    """Returns what was copied. If it fails, the folder is left as it was."""
    existed = study.exists()
    if existed and (not study.is_dir() or any(study.iterdir())):
        raise ParamsError(f"{study} exists and is not empty: choose a new folder")
    if external and not data:
        raise ParamsError("--external needs --data: a simulated study has no external set")
    document = study_document(
        _slug(study.resolve().name), preset or ("default" if data else "demo")
    )
    document["data"].update(
        reading.model_dump(mode="json", exclude_unset=True),
        simulated_patients=None if data else SIMULATED_PATIENTS,
    )
    taken: list[str] = []
    for role, sources in (("train", data), ("external", external)):
        paths = [resolve_data(source).absolute() for source in sources]
        document["data"][role] = {_name_of(path, taken): str(path) for path in paths}
    assign(document, settings)
    params = validate(document)
    list_every_key(document, params)
    for name, source in (params.data.train | params.data.external).items():
        listing = read_data(Path(source), params.data.reading_for(name))
        must_stop = params.data.unusable == "stop" or not listing.entries
        if must_stop and any(problem.fatal for problem in listing.problems):
            raise_fatal(listing.problems + ingest(listing.entries).problems)

    study.mkdir(parents=True, exist_ok=True)
    try:
        write_document(study, document)
        (study / "dvc.yaml").write_text(pipeline_text(simulated=not data))
        shutil.copyfile(TEMPLATES / "MLproject", study / "MLproject")
        shutil.copyfile(TEMPLATES / "gitignore", study / ".gitignore")
        copied = sync(study, params.data)
        _start_history(study.resolve(), track_data=bool(data))
    except BaseException:
        shutil.rmtree(study)
        if existed:
            study.mkdir()
        raise
    return copied


def _slug(text: str) -> str:
    return re.sub(r"[^\w+-]+", "-", text).strip("-+")[:80] or "study"


def _name_of(path: Path, taken: list[str]) -> str:
    base = _slug(path.resolve().parent.name if path.stem.casefold() == "labels" else path.stem)
    name = next(
        n for n in (base, *(f"{base}-{i}" for i in range(2, len(taken) + 2))) if n not in taken
    )
    taken.append(name)
    return name


def _start_history(study: Path, track_data: bool) -> None:
    from dvc.repo import Repo

    if not shutil.which("git"):
        raise LesionboardError("A study is a git repository, and git is missing: install it")
    quiet_dvc()
    git(study, "init")
    with chdir(study):
        Repo.init(str(study)).close()
        shutil.copyfile(TEMPLATES / "dvc-config", study / ".dvc" / "config")
        if track_data:
            with Repo(str(study)) as repo:
                repo.add("data")
    git(study, "add", ".")
    # DVC's experiments need an author too.
    for key, stand_in in AUTHOR.items():
        if not git(study, "config", key):
            git(study, "config", key, stand_in)
    if not git(study, "commit", "--message", "Create the study"):
        raise LesionboardError(
            f"git cannot commit in {study}: check your git hooks and signing settings"
        )

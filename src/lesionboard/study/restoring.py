"""A study as a recorded commit held it, built again in a new folder from its data alone."""

import os
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.repo import Repo

from lesionboard.errors import ModelError
from lesionboard.runtime import environment
from lesionboard.study.history import AUTHOR, git
from lesionboard.study.outputs import Study
from lesionboard.study.params import read_document, write_document
from lesionboard.study.pipeline import reproduce_stages

PLAN, LEDGER = "outputs/plan.json", "outputs/ledger.csv"
HOW_TO_SHARE = "push it from the study that made it, as docs/how-to/reproduce.md shows"


def rebuild(study: Path, commit: str, out: Path, say: Callable[[str], None]) -> None:
    """No trained weights are taken over. The plan is, since another machine would draw another."""
    _check_out(study, commit, out)
    document = read_document(out)
    wanted = [LEDGER, PLAN] + ["data"] * (not document["data"].get("simulated_patients"))
    _fetch(study, commit, wanted, out)
    if recorded := document.get("weights_dir"):
        # On another machine they lie elsewhere. A change in their content is reported.
        folder = study / Path(recorded).expanduser()
        document["weights_dir"] = str(folder) if folder.exists() else Study(study).work.weights_dir
        write_document(out, document)
    plan = (out / PLAN).read_bytes()
    with environment():
        # The copy has a store of its own, and must not offer a challenger to a shared one.
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        reproduce_stages(out, say, "split")
        (out / PLAN).write_bytes(plan)
        with chdir(out), Repo() as repo:
            repo.commit("plan", force=True)
        reproduce_stages(out, say)


def _check_out(study: Path, commit: str, out: Path) -> None:
    for remote in git(study, "remote").split():
        if not git(study, "cat-file", "-t", commit):
            git(
                study,
                "fetch",
                "--no-write-fetch-head",
                remote,
                f"{commit}:refs/lesionboard/{commit}",
            )
    if not git(study, "cat-file", "-t", commit):
        raise ModelError(
            f"Neither {study} nor its remotes have the commit {commit}: {HOW_TO_SHARE}"
        )
    git(out, "init")
    git(out, "fetch", "--update-shallow", str(study), commit)
    git(out, "reset", "--hard", commit)
    for key, stand_in in AUTHOR.items():
        git(out, "config", key, git(study, "config", key) or stand_in)


def _fetch(study: Path, commit: str, paths: list[str], out: Path) -> None:
    """From the study's DVC cache, or else from the remote that it has today."""
    with Repo(str(study)) as repo:
        config = {section: repo.config[section] for section in ("core", "remote", "cache")}
    files = DVCFileSystem(str(study), rev=commit, config=config, skip_instance_cache=True)
    (out / "outputs").mkdir(exist_ok=True)
    try:
        for path in paths:
            files.get(path, str(out / path), recursive=path == "data")
    except (DvcException, OSError) as error:
        raise ModelError(
            f"Neither DVC's cache nor its remote has {path} of the commit {commit}: {HOW_TO_SHARE}"
        ) from error
    finally:
        files.close()

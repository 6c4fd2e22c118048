"""A study's use of the disk: sharing large images with DVC's cache, and removing what is not needed."""

import os
import shutil
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc_data.hashfile.gc import gc

from lesionboard.blobs import NAME
from lesionboard.errors import LesionboardError
from lesionboard.files import link_if_equal, sweep_partial
from lesionboard.study.history import git, quiet_dvc
from lesionboard.study.outputs import Study
from lesionboard.study.sync_checks import is_sheet

SHARED_FROM = 2**22  # bytes
REFILLING = ("scans", "tasks", "search")


def share_large_images(repo: Repo) -> None:
    """Make each a hard link to DVC's read-only copy.

    Root could write through that protection, and so change the history. It keeps both copies.
    """
    if os.name != "posix" or os.geteuid() == 0:
        return
    folder = Path(repo.root_dir, "data")
    for output in repo.find_outs_by_path(str(folder)):
        for parts, _, identity in output.get_obj() or ():
            file = folder.joinpath(*parts)
            cached = Path(output.cache.oid_to_path(identity.value))
            large = file.is_file() and file.stat().st_size >= SHARED_FROM
            if large and not is_sheet(file.name) and output.cache.is_protected(str(cached)):
                link_if_equal(file, cached)


def empty_caches(study: Study) -> None:
    sweep_partial(study.cache, study.outputs)
    for name in REFILLING:
        shutil.rmtree(study.cache / name, ignore_errors=True)


def remove_unplanned_members(study: Study) -> None:
    """While a run is unfinished, there is no list of its tasks, and every one is kept."""
    listed = study.outputs / "members.json"
    if not (listed.exists() and study.trained.tasks):
        return
    wanted = {key for each in (study.trained, *study.trained.repeats) for key in each.tasks}
    tasks, blobs = study.work.trained / "tasks", study.work.blobs.folder
    records = [listed, *(file for key in wanted for file in (tasks / key).glob("*.json"))]
    wanted |= {name for file in records for name in NAME.findall(file.read_text("utf-8"))}
    unwanted = [path for path in (*tasks.glob("*"), *blobs.glob("*")) if path.name not in wanted]
    if not unwanted:
        return
    quiet_dvc()
    with Repo(str(study.root)) as repo:
        stage = f"{study.root.resolve() / 'dvc.yaml'}:train"
        was_current = not repo.status([stage])
        for path in unwanted:  # tasks first, so that none is ever without its weights
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if was_current:
            repo.commit(stage, force=True)


def collect_dvc_garbage(study: Study) -> None:
    """Keep what the workspace names, or any commit: of a branch, stash, experiment or run."""
    commits = git(study.root, "rev-list", "--all", "--reflog", "--full-history", "--", ".").split()
    quiet_dvc()  # it warns of each output that a commit from before the first run lacks
    try:
        with Repo(str(study.root)) as repo, repo.lock:
            cache = repo.cache.local
            # A cache elsewhere may hold other projects' files.
            is_own = Path(cache.path).resolve().is_relative_to(study.root.resolve())
            if commits and is_own:
                gc(cache, set().union(*repo.used_objs(revs=commits, force=True).values()))
    except DvcException as error:
        raise LesionboardError(
            f"DVC cannot tell which files are needed ({error}), so its cache is left as it is"
        ) from error

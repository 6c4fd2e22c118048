"""A study's git history: a commit of exactly what a run used, beside the user's branches."""

import logging
import os
import subprocess
import tempfile
from pathlib import Path

from lesionboard.tracking.location import study_home

RECORDED = (
    "params.yaml",
    "dvc.yaml",
    "dvc.lock",
    "data.dvc",
    "metrics.json",
    "plots",
    ".dvc/config",
)
AUTHOR = {"user.name": "Lesionboard", "user.email": "lesionboard@localhost"}


def quiet_dvc() -> None:
    """Call it after importing DVC, which sets its own level."""
    logging.getLogger("dvc").setLevel(logging.ERROR)


def git(folder: Path, *arguments: str, **variables: str) -> str:
    """Its output, or nothing if it fails."""
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, env=os.environ | variables
    )
    return "" if done.returncode else done.stdout.strip()


def experiment_ref(baseline: str, name: str) -> str:
    """Where DVC keeps an experiment."""
    return f"refs/exps/{baseline[:2]}/{baseline[2:]}/{name}"


def snapshot(root: Path) -> str:
    """Commit the study as it is, through an index of its own. Empty if it is not in git."""
    home = study_home(root)
    if not (repository := git(home, "rev-parse", "--absolute-git-dir")):
        return ""
    baseline = os.environ.get("DVC_EXP_BASELINE_REV") or git(home, "rev-parse", "--verify", "HEAD")
    with tempfile.TemporaryDirectory() as scratch:
        apart = {
            "GIT_DIR": repository,
            "GIT_WORK_TREE": git(root, "rev-parse", "--show-toplevel"),
            "GIT_INDEX_FILE": str(Path(scratch, "index")),
        }
        git(root, "read-tree", baseline or "--empty", **apart)
        git(root, "add", "--update", ".", **apart)
        # A member kind or a combiner may be a module in the study's folder.
        present = [path.name for path in root.glob("*.py")]
        present += [name for name in RECORDED if (root / name).exists()]
        git(root, "add", "--force", "--", *present, **apart)
        tree = git(root, "write-tree", **apart)
    author = [word for key, value in AUTHOR.items() for word in ("-c", f"{key}={value}")]
    parents = ["-p", baseline] if baseline else []
    commit = git(
        home, *author, "commit-tree", "--no-gpg-sign", *parents, "-m", "What a run used", tree
    )
    # This ref keeps the commit even after `dvc exp remove`.
    git(home, "update-ref", f"refs/lesionboard/{commit}", commit)
    return commit


def keep_as_experiment(root: Path, commit: str) -> None:
    """So that `dvc exp push` shares the commit with its data, and `dvc gc` can keep them."""
    if commit and (baseline := git(root, "rev-parse", "--verify", f"{commit}^")):
        git(root, "update-ref", experiment_ref(baseline, f"run-{commit[:7]}"), commit)

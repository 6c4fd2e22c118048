"""Reclaiming disk space, with every version and commit left whole."""

from collections.abc import Callable
from pathlib import Path

from lesionboard.files import bytes_used
from lesionboard.study.disk import collect_dvc_garbage, empty_caches, remove_unplanned_members
from lesionboard.study.locking import sole_use
from lesionboard.study.outputs import Study
from lesionboard.tracking.sharing import tidy_models

STEPS: dict[str, Callable[[Study], None]] = {
    "decoded images and features, which refill by themselves": empty_caches,
    "trained members that the plan no longer has": remove_unplanned_members,
    "files in DVC's cache that no commit names": collect_dvc_garbage,
    "copies that versions can share, and deleted versions": lambda study: tidy_models(study.root),
}


def clean(root: Path) -> dict[str, int]:
    """The bytes that were freed, by what they held."""
    study, freed = Study(root), {}
    with sole_use(root):
        used = bytes_used(root)
        for what, remove in STEPS.items():
            remove(study)
            before, used = used, bytes_used(root)
            freed[what] = max(0, before - used)
    return freed

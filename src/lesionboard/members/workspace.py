"""What a member's task can read besides its arguments."""

from dataclasses import dataclass

from lesionboard.data.case import Case, Scan
from lesionboard.data.decode import read_alone
from lesionboard.data.scan_cache import ScanCache
from lesionboard.learners.networks.costs import Sizes
from lesionboard.tasks.store import TaskStore


@dataclass(frozen=True)
class Workspace(TaskStore):
    weights_dir: str | None = None

    @property
    def scans(self) -> ScanCache:
        return ScanCache(self.cache / "scans")

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.cache / "sizes")

    def load(self, case: Case) -> Scan:
        """The case's scan, on whichever machine the task runs."""
        return self.on_driver(_load, case)

    def load_alone(self, case: Case) -> Scan:
        """Likewise, as if it came with no region."""
        return self.on_driver(_load_alone, case)


def _load_alone(work: Workspace, case: Case) -> Scan:
    return read_alone(case, work.scans.load)


def _load(work: Workspace, case: Case) -> Scan:
    return work.scans.load(case)

"""What every feature source provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import ClassVar

import numpy as np

from lesionboard.data.case import Region, Scan
from lesionboard.data.views import View
from lesionboard.inference.costs import StageSizes
from lesionboard.inference.engine import Engine
from lesionboard.spec import Spec


class Inputs:
    """One scan, and all that has been computed from it, so that members share the work."""

    def __init__(self, scan: Scan, engine: Engine) -> None:
        self.scan, self.engine = scan, engine
        self._done: dict[Hashable, np.ndarray] = {}
        self._of_picture: dict[Hashable, np.ndarray] = {}  # what no region changes

    def of(self, scan: Scan) -> Inputs:
        """The inputs of another region. On the same picture, the whole-image work is shared."""
        inputs = Inputs(scan, self.engine)
        if scan.pixels is self.scan.pixels:
            inputs._of_picture = self._of_picture
        return inputs

    def once(
        self, key: Hashable, compute: Callable[[], np.ndarray], view: View | None = None
    ) -> np.ndarray:
        """`view` is given where the result depends on the scan only through it."""
        done = self._of_picture if view and view.ignores_region else self._done
        if key not in done:
            done[key] = compute()
        return done[key]

    def view(self, view: View) -> np.ndarray:
        return self.once(view, lambda: view.render(self.scan), view)

    @cached_property
    def _other_slices(self) -> list[Inputs]:
        return [self.of(scan) for scan in self.scan.slices]

    @property
    def slices(self) -> list[Inputs]:
        """These inputs, and those of the lesion's other slices in a volume."""
        return [self, *self._other_slices]

    def on_one_slice(self) -> Inputs:
        return self.of(self.scan.on_one_slice()) if self.scan.slices else self

    def features(self, source: Source) -> np.ndarray:
        """(the view's inputs on each slice, features) of float32."""

        def extract() -> np.ndarray:
            slices = self.slices if source.reads_every_slice else [self]
            return np.concatenate([source.extract(each) for each in slices], dtype=np.float32)

        return self.once(source, extract)


class Source(Spec, ABC):
    """A feature extractor. A subclass's fields are what a bundle stores for it."""

    kind: str

    runs_network: ClassVar[bool] = False
    reads_every_slice: ClassVar[bool] = True
    # Whether fusion treats its features as part of those of the source before it.
    extends_previous: ClassVar[bool] = False

    @property
    @abstractmethod
    def needs(self) -> Region:
        """The region that a scan must have."""

    @abstractmethod
    def extract(self, inputs: Inputs) -> np.ndarray:
        """(the view's inputs, features)."""

    @abstractmethod
    def serving_costs(self, sizes: StageSizes) -> dict[str, float]:
        """Estimated milliseconds by piece of work. Sources that share a piece give it one key."""

    @property
    def views(self) -> tuple[View, ...]:
        return ()

    @property
    def may_be_missing(self) -> bool:
        """Whether a feature is NaN for some scans, though for no training case."""
        return False

    def names(self) -> list[str]:
        """The features' names, if they are interpretable."""
        return []

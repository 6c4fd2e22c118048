"""Choosing the fastest precision that leaves a bundle's answers as they are."""

from collections.abc import Sequence

from lesionboard.data.case import Scan
from lesionboard.inference.engine import PRECISION_CASES, Engine, Precision, native_precision
from lesionboard.inference.manifest import write_bundle
from lesionboard.inference.model import Model
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import evenly_spaced, in_threads
from lesionboard.study.outputs import Study

MAX_DRIFT = 0.02


def in_fastest_precision(study: Study) -> None:
    """Rewrites the study's bundle."""
    if native_precision() != "bfloat16":
        return
    model = Model(study.bundle)
    # Rounding may tip the finder between two equal candidates, which is no drift.
    sample = [c for c in study.training_cases if c.region != "none" or not model.manifest.finder]
    scans = [study.work.load(case) for case in evenly_spaced(sample, PRECISION_CASES)]
    precision = safe_precision(model, Engine(model.engine.blobs, "bfloat16"), scans)
    write_bundle(study.bundle, model.manifest.model_copy(update={"precision": precision}), [])


def safe_precision(model: Model, reduced: Engine, scans: Sequence[Scan]) -> Precision:
    """The precision of `reduced`, unless it moves any probability too far from the float32 result."""

    def holds(scan: Scan) -> bool:
        exact, rough = (
            model.classify(Inputs(scan, e)).probabilities for e in (model.engine, reduced)
        )
        return all(abs(exact[name] - rough[name]) <= MAX_DRIFT for name in exact)

    return reduced.precision if all(in_threads(holds, scans)) else "float32"

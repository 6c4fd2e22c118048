"""What `/metrics` says of the answers: their scores, and the drift of the latest. No image is kept."""

import threading
from collections import deque
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from lesionboard.data.case import Scan
from lesionboard.inference.answers import Prediction
from lesionboard.inference.drift import FEWEST_CASES, DriftTest, Observation, observe
from lesionboard.inference.model import Model

RECENT_CASES = 200


class Monitor(Collector):
    def __init__(self, registry: CollectorRegistry) -> None:
        labels, tenths = ["version", "out_of_distribution"], [n / 10 for n in range(1, 11)]
        self._answers = Counter("lesionboard_predictions", "Answers", labels, registry=registry)
        self._scores = Histogram(
            "lesionboard_score",
            "Probabilities",
            ["version", "class"],
            buckets=tenths,
            registry=registry,
        )
        self._lock = threading.Lock()
        self._test: DriftTest | None = None
        self._recent: deque[Observation] = deque(maxlen=RECENT_CASES)
        registry.register(self)

    def note(self, model: Model, scan: Scan, prediction: Prediction) -> None:
        self._answers.labels(model.version, prediction.out_of_distribution).inc()
        for name, share in prediction.probabilities.items():
            self._scores.labels(model.version, name).observe(share)
        observation = observe(scan, prediction)
        with self._lock:
            if not (self._test and self._test.model is model):
                self._test = DriftTest(model) if model.manifest.reference else None
                self._recent.clear()
            self._recent.append(observation)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._lock:
            test, recent = self._test, list(self._recent)
        yield GaugeMetricFamily(
            "lesionboard_drift_cases", "Recent cases of this version", len(recent)
        )
        if test is None or len(recent) < FEWEST_CASES:
            return
        drift = test(recent)
        yield GaugeMetricFamily("lesionboard_drifted", "Whether any aspect moved", drift.drifted)
        for field, meaning in (
            ("moved", "Whether it moved"),
            ("p", "The chance of such a shift among the training cases"),
            ("shift", "In standard deviations"),
        ):
            family = GaugeMetricFamily(f"lesionboard_drift_{field}", meaning, labels=["aspect"])
            for name, aspect in drift.aspects.items():
                family.add_metric([name], getattr(aspect, field))
            yield family

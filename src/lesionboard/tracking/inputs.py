"""Data sets, as a run's inputs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag

from lesionboard.tracking.store import Store


@dataclass
class DataSet:
    name: str
    context: str
    dvc_hash: str  # of the study's data folder
    commit: str
    counts: dict[str, Any]


def log_inputs(store: Store, run: str, data_sets: Sequence[DataSet]) -> None:
    inputs = [
        DatasetInput(
            Dataset(
                each.name,
                each.dvc_hash.removesuffix(".dir"),
                "dvc",
                json.dumps({"path": "data", "md5": each.dvc_hash, "rev": each.commit}),
                profile=json.dumps({"num_rows": each.counts["cases"], **each.counts}),
            ),
            [InputTag("mlflow.data.context", each.context)],
        )
        for each in data_sets
    ]
    store.client.log_inputs(run, inputs)

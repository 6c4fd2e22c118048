"""The peer's side of `against_autogluon.py`. It runs in AutoGluon's own environment."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from autogluon.multimodal import MultiModalPredictor

if __name__ == "__main__":
    folder, batch, limit = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    train, tuning, held = (pd.read_csv(folder / f"{p}.csv") for p in ("train", "tuning", "held"))
    options = {} if batch == "default" else {"env.batch_size": 16, "env.per_gpu_batch_size": 16}
    predictor = MultiModalPredictor(label="label", path=str(folder / batch), verbosity=0)
    started = time.perf_counter()
    predictor.fit(
        train,
        tuning_data=tuning,
        presets="medium_quality",
        hyperparameters=options,
        time_limit=limit,
    )
    seconds = time.perf_counter() - started
    probabilities = predictor.predict_proba(held[["image"]]).sort_index(axis=1).to_numpy().tolist()
    (folder / f"{batch}.json").write_text(json.dumps([seconds, probabilities]))

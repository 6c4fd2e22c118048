"""serving.py speed|limit|memory BUNDLE DATA: the service and batch prediction. DATA needs masks."""

import base64
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from common import measured, timed

from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading


def load_test(name, send, cases):
    send(cases[0])
    latency = median(timed(lambda case=case: send(case))[0] for case in cases[:15])
    with ThreadPoolExecutor(4) as pool:
        rate = len(cases) / timed(lambda: list(pool.map(send, cases)))[0]
    print(f"{name}: median {1000 * latency:.0f} ms, {rate:.1f} requests a second")
    return latency, rate


def speed(bundle, cases):
    import mlflow
    from builders import server
    from mlflow.types import ColSpec, Schema

    started = time.perf_counter()
    with server("lesionboard", "serve", bundle) as client:
        print(f"ready in {time.perf_counter() - started:.1f} s")
        ours = load_test(
            "/predict", lambda case: client.post("/predict", files=case).raise_for_status(), cases
        )
        times = [
            timed(lambda case=case: client.post("/explain", files=case).raise_for_status())[0]
            for case in cases[:3]
        ]
    print(f"an explanation takes {median(times) / ours[0]:.1f} predictions' time")
    with tempfile.TemporaryDirectory() as folder:
        mlflow.pyfunc.save_model(
            f"{folder}/model",
            python_model=str(Path(__file__).with_name("eager_model.py")),
            artifacts={"bundle": bundle},
            signature=mlflow.models.ModelSignature(
                Schema([ColSpec("binary", name) for name in cases[0]])
            ),
            pip_requirements=[],
        )
        bodies = [
            {"dataframe_records": [{k: base64.b64encode(v).decode() for k, v in case.items()}]}
            for case in cases
        ]
        with server(
            "mlflow",
            "models",
            "serve",
            "-m",
            f"{folder}/model",
            "--env-manager",
            "local",
            health="/ping",
        ) as client:
            peer = load_test(
                "mlflow, eager",
                lambda body: client.post("/invocations", json=body).raise_for_status(),
                bodies,
            )
    print(
        f"{ours[1] / peer[1]:.2f}x the requests a second, at {ours[0] / peer[0]:.2f} of the latency"
    )


def limit(bundle, cases):
    """The most requests a second that float32 allows: the networks' products, at BLAS's best rate."""
    from torch.utils.flop_counter import FlopCounterMode

    from lesionboard.inference.model import Model
    from lesionboard.learners.networks.device import TorchEngine

    square = np.ones((4096, 4096), np.float32)
    rate = 2 * len(square) ** 3 / timed(lambda: square @ square, 3)[0]
    model = Model(Path(bundle))
    model.engine = TorchEngine(model.engine.blobs)
    model.warm_up()
    with FlopCounterMode(display=False) as counter:
        for case in cases[:10]:
            model.predict(**case)
    each = counter.get_total_flops() / 10
    print(
        f"{each / 1e9:.0f} GFLOP a request, at {rate / 1e9:.0f} a second: {rate / each:.1f} requests"
    )


def memory(bundle, cases, entries):
    from builders import server, write_rows

    mixed = [
        variant
        for case in cases
        for variant in (case, case | {"image": case["image"][:999]}, {"image": b"junk"})
    ]
    with server("lesionboard", "serve", bundle) as client, ThreadPoolExecutor(4) as pool:
        for done in range(2000, 10_001, 2000):
            statuses = set(
                pool.map(
                    lambda case: client.post("/predict", files=case).status_code,
                    islice(cycle(mixed), 2000),
                )
            )
            print(
                f"after {done} requests {statuses}: "
                f"{psutil.Process(client.pid).memory_info().rss / 2**20:.0f} MB"
            )
    with tempfile.TemporaryDirectory() as folder:
        for count in (3000, 30_000):
            rows = [
                {"image": entry.path, "mask": entry.masks[0]}
                for entry in islice(cycle(entries), count)
            ]
            sheet = write_rows(Path(folder, "in.csv"), rows)
            seconds, peak = measured(
                "lesionboard", "predict", bundle, sheet, "--out", f"{folder}/out.csv"
            )
            print(f"predict of {count} images: {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    what, bundle, data = sys.argv[1:]
    entries = read_data(Path(data).resolve(), Reading()).entries[:60]
    cases = [
        {"image": Path(e.path).read_bytes(), "mask": Path(e.masks[0]).read_bytes()} for e in entries
    ]
    if what == "speed":
        speed(bundle, cases)
    elif what == "limit":
        limit(bundle, cases)
    else:
        memory(bundle, cases, entries)

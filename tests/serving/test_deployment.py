"""The Compose file's arrangement, natively: PostgreSQL, an MLflow server, training and serving apart."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from builders import cli, free_port, read_rows, server

INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed"),
]


@pytest.fixture
def postgres():
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        control = [Path(INITDB).resolve().with_name("pg_ctl"), "-D", folder]
        options = f"-p {port} -k {folder} -h 127.0.0.1"
        subprocess.run(
            [INITDB, "-D", folder, "-U", "mlflow", "-A", "trust", "-E", "UTF8"],
            user=user,
            cwd=folder,
            check=True,
        )
        subprocess.run(
            [*control, "-o", options, "-l", f"{folder}/log", "start"],
            user=user,
            cwd=folder,
            check=True,
        )
        yield f"postgresql+psycopg://mlflow@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "-m", "immediate", "stop"], user=user, cwd=folder, check=True)


def test_training_and_serving_meet_only_in_the_server(postgres, copy, source, tmp_path):
    row = read_rows(source / "labels.csv")[0]
    files = {key: (source / row[key]).read_bytes() for key in ("image", "mask")}
    words = (
        "--backend-store-uri",
        postgres,
        "--artifacts-destination",
        tmp_path / "artifacts",
        "--workers",
        "1",
    )
    with ExitStack() as outlives_the_registry:
        with server(
            "mlflow", "server", *words, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
        ) as tracking:
            uri = {"MLFLOW_TRACKING_URI": str(tracking.base_url)}
            assert "version 1" in cli("run", copy, "--set", "name=breast", **uri).stderr
            assert "version 1" in cli("run", copy, **uri).stderr
            shutil.rmtree(copy)
            client = outlives_the_registry.enter_context(
                server("lesionboard", "serve", "models:/breast@champion", **uri)
            )
        assert client.post("/predict", files=files).json()["model"] == {
            "name": "breast",
            "version": "1",
        }

"""The real server, in its own process."""

import base64
import io
import json
import select
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import mlflow
import numpy as np
import pandas
import pytest
from builders import (
    cli,
    command,
    dicom,
    disc,
    encode,
    lesion_set,
    picture,
    read_rows,
    server,
    wait_until,
)
from mutations import fuzz_samples, mutated
from PIL import Image

import lesionboard
from lesionboard.lifecycle.models import open_registry
from lesionboard.serving.gate import GRACE_SECONDS, MAX_BODY, MAX_IN_FLIGHT


@pytest.fixture(scope="module")
def client(bundle):
    with server("lesionboard", "serve", bundle) as running:
        yield running


@pytest.fixture(scope="module")
def files(source):
    row = read_rows(source / "labels.csv")[3]
    return {key: (source / row[key]).read_bytes() for key in ("image", "mask")}


def raw_request(client, length):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
    connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=x\r\n\r\n".encode())
    return connection


def test_rest_cli_and_mlflow_agree(client, files, study, source, tmp_path):
    answer = client.post("/predict", files=files).json()
    expected = pytest.approx(answer["probabilities"]["malignant"], abs=1e-6)
    assert answer["prediction"] in answer["prediction_set"]
    reached = answer["probabilities"]["malignant"] >= answer["threshold"]
    assert answer["prediction"] == ("malignant" if reached else "benign")
    cli(
        "predict",
        "models:/étude-du-sein@champion",
        source,
        "--out",
        tmp_path / "out.csv",
        cwd=study,
    )
    assert float(read_rows(tmp_path / "out.csv")[3]["p_malignant"]) == expected

    store, address = f"sqlite:///{study}/mlflow.db", "models:/étude-du-sein@champion"
    encoded = {key: base64.b64encode(content).decode() for key, content in files.items()}
    words = "mlflow", "models", "serve", "-m", address, "--env-manager", "local"
    with server(*words, health="/ping", MLFLOW_TRACKING_URI=store) as served:
        for body in (
            {"dataframe_records": [encoded]},
            {"inputs": {key: [text] for key, text in encoded.items()}},
        ):
            assert (
                served.post("/invocations", json=body).json()["predictions"][0]["p_malignant"]
                == expected
            )
    loaded = mlflow.pyfunc.load_model(lesionboard.models(study)[0].source)
    assert loaded.predict(pandas.DataFrame([files])).p_malignant[0] == expected


def test_dicom_batch_explain_model_and_metrics(client, files):

    single = client.post("/predict", files=files).json()
    as_dicom = dicom(np.asarray(Image.open(io.BytesIO(files["image"]))))
    parts = [
        ("image", as_dicom),
        ("image", b"junk"),
        ("mask", files["mask"]),
        ("mask", files["mask"]),
    ]
    good, bad = client.post("/predict/batch", files=parts).json()["results"]
    assert good == single and "not PNG" in bad["detail"]
    explained = client.post("/explain", files=files)
    assert Image.open(io.BytesIO(explained.content)).size == (64, 64)
    assert json.loads(explained.headers["x-explanation"])["prediction"] == single["prediction"]
    assert client.get("/model").json()["needs"] == "mask"
    assert (
        'lesionboard_requests_total{route="/explain",status="200"}' in client.get("/metrics").text
    )


@pytest.mark.parametrize(
    ("change", "form", "cause"),
    [
        ({"mask": None}, {"box": "1,1,9,9"}, "give a `mask`"),
        ({"image": b""}, {}, "not PNG"),
        ({"image": None}, {"image": "images/a.png"}, "`image`"),
        ({"mask": encode(picture() > 99)}, {}, "its size is 64 x 48"),
        ({}, {"box": "1,2,3"}, "four numbers"),
        ({}, {"box": "1,2,3,nan"}, "plain number"),
        ({}, {"frame": "4"}, "frames run from 0 to 0"),
    ],
)
def test_a_bad_request_is_told_why(client, files, change, form, cause):
    response = client.post(
        "/predict", files={k: v for k, v in (files | change).items() if v is not None}, data=form
    )
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_too_large_a_body_is_refused_unread_and_overload_at_once(client, files):
    with raw_request(client, MAX_BODY + 1) as connection:
        assert connection.recv(12).endswith(b"413")
    stalled = [raw_request(client, 100) for _ in range(MAX_IN_FLIGHT + 1)]
    (refused,), _, _ = select.select(stalled, [], [], 20)
    assert refused.recv(12).endswith(b"503")
    assert client.post("/predict", files=files).status_code == 503
    assert client.get("/health").status_code == 200
    for connection in stalled:
        connection.close()
    wait_until(lambda: client.post("/predict", files=files).status_code == 200, 10)


def test_an_upload_that_trickles_gives_up_its_place(client):
    with raw_request(client, 10_000) as connection:
        connection.sendall(b'--x\r\nContent-Disposition: form-data; name="box"\r\n\r\n')
        for _ in range(2 * GRACE_SECONDS):
            connection.sendall(b"1")
            if select.select([connection], [], [], 0.7)[0]:
                break
        connection.settimeout(0.1)
        assert connection.recv(12).endswith(b"408")


def test_another_sites_page_cannot_post_and_no_field_is_dropped(client, files):
    own = str(client.base_url).rstrip("/")
    origins = [
        {"Origin": own},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    statuses = [client.post("/predict", files=files, headers=h).status_code for h in origins]
    assert statuses == [200, 403, 403, 403]
    twice = client.post("/predict", files=[*files.items(), ("image", files["image"])])
    assert twice.status_code == 422 and "`image` is given 2 times" in twice.json()["detail"]


def test_a_case_is_answered_for_its_more_suspicious_finding(client, files):
    first, second = disc((64, 64), (16, 16), 12), disc((64, 64), (46, 44), 9)
    pixels = np.where(second, 25, 110 + picture(3, (64, 64)) // 4).astype(np.uint8)

    def answer(mask, **form):
        parts = {"image": encode(pixels), "mask": encode(mask)}
        return client.post("/predict", files=parts, data=form).json()

    large, small, both = map(answer, (first, second, first | second))
    assert small["probabilities"]["malignant"] > large["probabilities"]["malignant"]
    assert both == small | {"findings": small["findings"] + large["findings"]}
    labelled = (first + 2 * second).astype(np.uint8)
    assert "2 labels (1, 2)" in answer(labelled)["detail"]
    assert answer(labelled, mask_label="1") == large
    assert "no label '3', only 1, 2" in answer(labelled, mask_label="3")["detail"]


def test_no_mutated_file_harms_the_service(client, tmp_path):
    samples, statuses = fuzz_samples(tmp_path), Counter()

    def attempt(seed):
        random = np.random.default_rng(seed)
        field, parts = samples[seed % len(samples)]
        response = client.post("/preview", files=parts | {field: mutated(parts[field], random)})
        assert response.status_code in (200, 413, 422), (seed, response.text)
        return response.status_code

    with ThreadPoolExecutor(3) as pool:
        statuses.update(pool.map(attempt, range(5000)))
    assert min(statuses[200], statuses[422]) > 1000
    assert all(client.post("/preview", files=parts).status_code == 200 for _, parts in samples)


def test_the_key_and_the_host(client, bundle, files):
    assert client.get("/model", headers={"Host": "elsewhere.example"}).status_code == 400
    assert "LESIONBOARD_API_KEY" in cli("serve", bundle, "--host", "0.0.0.0", ok=False).stderr
    with server("lesionboard", "serve", bundle, LESIONBOARD_API_KEY="secret") as locked:
        attempts = [
            {},
            {"X-API-Key": "wrong"},
            {"X-API-Key": "secret"},
            {"Authorization": "Bearer secret"},
        ]
        assert [locked.post("/predict", files=files, headers=h).status_code for h in attempts] == [
            401,
            401,
            200,
            200,
        ]


def test_schemathesis_finds_no_server_error(client, tmp_path):
    options = (
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--max-examples",
        "15",
        "--seed",
        "0",
    )
    printed = command(
        "schemathesis", "run", f"{client.base_url}/openapi.json", *options, cwd=tmp_path
    ).stdout
    assert "Tested: 9" in printed


def test_it_follows_the_champion_under_load_and_outlives_a_broken_one(copy, files, tmp_path):
    lesionboard.recalibrate(copy, lesion_set(tmp_path / "new", 20, views=1, first=700))
    registry, _ = open_registry(copy)
    broken = registry.add(registry.client.create_run("0").info.run_id, "", {})
    stop, seen = threading.Event(), []
    with server("lesionboard", "serve", copy) as client, ThreadPoolExecutor(2) as pool:

        def hammer():
            while not stop.wait(0.02):
                seen.append(
                    client.post("/predict", files=files)
                    .raise_for_status()
                    .json()["model"]["version"]
                )

        def stays(version):
            start = len(seen)
            stop.wait(3)
            return set(seen[start:]) == {version}

        loads = [pool.submit(hammer) for _ in range(2)]
        try:
            wait_until(lambda: "1" in seen, 30)
            registry.set_champion("2")
            wait_until(lambda: seen[-2:] == ["2"] * 2, 30)
            registry.set_champion(broken)
            assert stays("2")
            assert [registry.roll_back(), registry.roll_back()] == ["2", "1"]
            wait_until(lambda: seen[-2:] == ["1"] * 2, 30)
            (copy / "mlflow.db").write_text("no database")
            assert stays("1")
        finally:
            stop.set()
        for load in loads:
            load.result()

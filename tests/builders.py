"""Small files and simulated predictions for the tests."""

import csv
import io
import os
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import httpx
import imagecodecs
import numpy as np
import psutil
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset

from lesionboard.data.ingest import ingest
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="../shared is absent")
# A tiny network that timm keeps for tests.
TINY = "test_resnet.r160_in1k"
NAME = "étude-du-sein"


def picture(seed=0, shape=(48, 64)):
    """Smooth random grey that spans 0 to 255."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random(shape), (0, 0), shape[0] / 24)
    return np.rint(255 * (noise - noise.min()) / np.ptp(noise)).astype(np.uint8)


def healthy(seed):
    noise = np.random.default_rng(seed).normal(0, 8, (64, 64))
    return (60 + 0.5 * picture(seed, (64, 64)) + noise).clip(0, 255).astype(np.uint8)


def disc(shape=(48, 64), centre=(30, 20), radius=9):
    return cv2.circle(np.zeros(shape, np.uint8), centre, radius, 1, -1).astype(bool)


def encode(pixels, kind="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        file, kind, **options
    )
    return file.getvalue()


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def dicom(pixels, photometric="MONOCHROME2", syntax=None, **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    dataset.update(attributes)
    if syntax and syntax.is_compressed:
        dataset.compress(syntax)
    elif syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def jpeg_dicom(pixels, syntax, **options):
    dataset = pydicom.dcmread(io.BytesIO(dicom(pixels)))
    dataset.BitsStored = options.get("bitspersample", 8)
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelData = pydicom.encaps.encapsulate([imagecodecs.jpeg8_encode(pixels, **options)])
    dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def read_rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def cases_of(path, **reading):
    listing = read_data(path, Reading(**reading))
    found = ingest(listing.entries)
    assert not [problem for problem in listing.problems + found.problems if problem.fatal]
    return found.cases


def lesion_set(folder, patients, views=2, first=0, prefix="P"):
    """Simulated lesions: malignant ones tend to be darker and taller. Returns the sheet."""
    rows = []
    for patient in range(first, first + patients):
        random, malignant = np.random.default_rng(patient), patient % 2
        depth, height = (
            random.normal(0.7 - 0.3 * malignant, 0.12),
            8 + 4 * malignant + random.integers(-3, 4),
        )
        for view in range(views):
            centre = tuple(random.integers(24, 40, 2).tolist())
            mask = cv2.ellipse(
                np.zeros((64, 64), np.uint8), centre, (11, int(height)), 0, 0, 360, 255, -1
            )
            pixels = (
                60
                + 0.5 * picture(1000 + 10 * patient + view, (64, 64))
                + random.normal(0, 8, (64, 64))
            )
            name = f"{prefix}{patient:03d}-{view}.png"
            save(
                folder / "images" / name,
                np.where(mask, depth * pixels, pixels).clip(0, 255).astype(np.uint8),
            )
            save(folder / "masks" / name, mask)
            label = "malignant" if malignant else "benign"
            rows.append(
                {
                    "image": f"images/{name}",
                    "label": label,
                    "patient": f"{prefix}{patient:03d}",
                    "lesion": "1",
                    "mask": f"masks/{name}",
                }
            )
    return write_rows(folder / "labels.csv", rows)


def simulated_members(cases, members, classes, seed=0, signal=1.5):
    """Probabilities as (cases, members, classes) with partly shared errors, and the labels."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=cases)
    skill = signal * np.linspace(1, 0.4, members)[:, None]
    noise = 0.6 * random.normal(size=(cases, 1, classes)) + random.normal(
        size=(cases, members, classes)
    )
    raised = np.exp(skill * np.eye(classes)[labels][:, None] + noise)
    return raised / raised.sum(axis=2, keepdims=True), labels


def environment(**extra):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return os.environ | {"PATH": path} | extra


def command(*words, cwd=None, ok=True, **variables):
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def cli(*words, **options):
    return command("lesionboard", *words, **options)


def watched(folder):
    """Variables that make every Python process note the addresses it seeks in `connections`."""
    folder.mkdir()
    (folder / "connections").touch()
    (folder / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, details):\n"
        "    if event in ('socket.connect', 'socket.sendto', 'socket.getaddrinfo'):\n"
        f"        with open({str(folder / 'connections')!r}, 'a') as file:\n"
        "            print(details[event != 'socket.getaddrinfo'], file=file)\n"
        "sys.addaudithook(note)\n"
    )
    return {"PYTHONPATH": os.pathsep.join([str(folder), *filter(None, [os.getenv("PYTHONPATH")])])}


def runs_of(study):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{study}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name(NAME).experiment_id])


def files_of(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def started(*words, **variables):
    """A process that leads its own group, with all it prints in one pipe."""
    return subprocess.Popen(
        list(map(str, words)),
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def descendants(process):
    """The command line of each, by process."""
    found = {}
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found[child] = " ".join(child.cmdline()).strip()
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


@contextmanager
def server(*words, health="/health", port=None, **variables):
    """Runs a command that takes --port, and gives a client for it."""
    port = port or free_port()
    process = subprocess.Popen(
        [*map(str, words), "--port", str(port)],
        env=environment(**variables),
        start_new_session=True,
    )

    def ready():
        assert process.poll() is None
        try:
            return client.get(health).status_code == 200
        except httpx.TransportError:
            return False

    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False
        ) as client:
            wait_until(ready)
            client.pid = process.pid
            yield client
    finally:
        os.killpg(process.pid, 9)
        process.wait()

"""Machines that the tests do not run on, from what those machines report."""

import pytest
import torch

from lesionboard import container
from lesionboard.learners.networks import device
from lesionboard.learners.networks.checkpoint import Checkpoint
from lesionboard.planning.budget import this_machine
from lesionboard.runtime import cores
from lesionboard.tasks.processes import default_workers

GIB = 2**30
CPU = torch.device("cpu")


@pytest.fixture
def host(tmp_path, monkeypatch):
    """64 cores and 512 GiB, with these control groups."""
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 512 * GIB}))
    monkeypatch.setattr(container, "GROUPS", tmp_path)
    monkeypatch.setattr(container, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        container.cpu_limit.cache_clear()

    yield write
    container.cpu_limit.cache_clear()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, (64, 6)),
        ({"own": "0::/", "cpu.max": "max 100000", "memory.max": "max"}, (64, 6)),
        ({"own": "0::/", "cpu.max": "200000 100000"}, (2, 2)),
        ({"own": "0::/", "cpu.max": "50000 100000"}, (1, 1)),
        ({"own": "0::/", "memory.max": 7 * GIB}, (64, 2)),
        (
            {"own": "0::/job/step", "job/cpu.max": "400000 100000", "job/step/cpu.max": "max 1000"},
            (4, 4),
        ),
        (
            {
                "own": "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
                "cpu/cpu.cfs_quota_us": 300000,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 4 * GIB,
            },
            (3, 1),
        ),
        ({"own": "3:cpu:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 1000}, (64, 6)),
    ],
)
def test_cores_and_workers_keep_to_a_containers_limits(host, files, expected):
    host(files)
    assert (cores(), default_workers()) == expected
    assert str(this_machine()).startswith(f"{expected[0]} core(s)")


@pytest.mark.parametrize(("listed", "works"), [(False, False), (True, False), (True, True)])
def test_a_gpu_is_used_only_if_a_kernel_runs_on_it(tmp_path, monkeypatch, listed, works):
    def ones(*_, **__):
        if not works:
            raise RuntimeError("CUDA error: no kernel image is available")
        return torch.zeros(1)

    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("torch.cuda.is_available", lambda: listed)
    monkeypatch.setattr("torch.ones", ones)
    monkeypatch.setattr("lesionboard.tasks.processes.gpu_memory", lambda: 8 * GIB)
    assert ("GPU" in str(this_machine())) == works
    assert (device.best_device.__wrapped__().type == "cuda") == works


@pytest.mark.parametrize(("gibibytes", "workers"), [(8, 2), (40, 3), (80, 6)])
def test_a_larger_gpu_gets_more_workers(host, monkeypatch, gibibytes, workers):
    host({})
    monkeypatch.setattr("lesionboard.tasks.processes.has_gpu", lambda: True)
    monkeypatch.setattr("lesionboard.tasks.processes.gpu_memory", lambda: gibibytes * GIB)
    assert default_workers() == workers


@pytest.mark.parametrize(("instructions", "expected"), [("AVX2", False), ("AVX512", True)])
def test_bfloat16_for_inference_alone_does_not_train(monkeypatch, instructions, expected):
    monkeypatch.setattr(device, "native_precision", lambda: "bfloat16")
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: instructions)
    assert device.has_bfloat16.__wrapped__(CPU) == expected


def test_apples_gpu_keeps_the_plain_layout():
    layouts = [device.layout(torch.device(name)) for name in ("mps", "cuda", "cpu")]
    assert layouts == [torch.contiguous_format, torch.channels_last, torch.channels_last]


def test_a_gpus_checkpoint_resumes_on_the_cpu(tmp_path):
    saved, fresh = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    scaler = {"scale": 65536.0, "growth_factor": 2.0, "_growth_tracker": 3}
    state = {
        "parts": [saved.state_dict(), scaler],
        "random": torch.zeros(16, dtype=torch.uint8),  # CUDA's seed and offset
        "device": "cuda",
        "progress": {"done": 3},
    }
    torch.save(state, tmp_path / "epoch.pt")
    checkpoint = Checkpoint(tmp_path / "epoch.pt", [fresh, device.loss_scaler(CPU)], CPU)
    assert checkpoint.restore() == {"done": 3}
    assert torch.equal(fresh.weight, saved.weight)

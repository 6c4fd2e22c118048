"""The weights and the precision, on which a network's results depend besides code and settings.

Both are slow to determine, so each is cached in the study until its cache key changes.
"""

import hashlib
import json
import os
import platform
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from lesionboard.files import atomic
from lesionboard.learners.networks.weights import weights_file
from lesionboard.versioning import library_version

HARDWARE_SWITCHES = ("CUDA_VISIBLE_DEVICES", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")


def weights_hash(weights_dir: str | None, backbone: str, cache_dir: Path) -> str:
    """A hash of local weights. Downloaded ones are identified by name, which includes their tag."""
    if not weights_dir:
        return "published"
    if not os.path.isfile(path := weights_file(weights_dir, backbone)):
        return "missing"

    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]

    status = path.stat()
    stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return _remembered(cache_dir, path.name, repr(stamp), read)


@cache
def training_precision(cache_dir: Path) -> str:
    return _remembered(cache_dir, "precision", _machine_stamp(), lambda: _probe_precision())


def _probe_precision() -> str:
    from lesionboard.inference.engine import native_precision

    if shutil.which("nvidia-smi") or sys.platform == "darwin":
        from lesionboard.learners.networks.device import best_device, has_bfloat16

        if (device := best_device()).type != "cpu":
            return f"{native_precision()}, {device.type}{' bfloat16' * has_bfloat16(device)}"
    return native_precision()


def _machine_stamp() -> str:
    """A cache key that changes whenever the precision may have. New hardware needs a restart."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    facts = [platform.node(), boot.read_text() if boot.exists() else "", shutil.which("nvidia-smi")]
    facts += map(os.environ.get, HARDWARE_SWITCHES)
    return repr([*facts, library_version("openvino"), library_version("torch")])


def _remembered(cache_dir: Path, name: str, stamp: str, find: Callable[[], str]) -> str:
    path = cache_dir / "provenance" / f"{name}.json"
    with suppress(OSError, ValueError, KeyError):
        return json.loads(path.read_bytes())[stamp]
    found = find()
    with atomic(path) as scratch:
        scratch.write_text(json.dumps({stamp: found}))
    return found

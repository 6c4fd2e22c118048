"""The `lesionboard` command."""

import atexit
import errno
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

from lesionboard.errors import ERROR_FILE, LesionboardError

EXTRAS = {
    "registry": ("mlflow", "filelock", "sqlalchemy"),
    "ensemble": ("sklearn", "lightgbm", "optuna", "matplotlib", "jinja2", "threadpoolctl"),
    "explain": ("torch", "torchvision", "timm"),
    "train": ("dvc", "albumentations", "onnx", "psutil"),
    "ray": ("ray",),
}


def main() -> None:
    """A user's mistake ends in one line and status 1."""
    # Read when NumPy loads. By default its idle threads spin, on cores that the networks need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    from lesionboard.cli.commands import app

    atexit.register(gc.freeze)  # a last collection takes up to a second, and frees nothing of use
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except LesionboardError as error:
        _fail(str(error))
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error)
        _fail(
            "The disk is full: free some space, and run the command again" if full else str(error)
        )
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        for extra, packages in EXTRAS.items():
            if package in packages:
                _fail(f"This needs {package}: install Lesionboard again, with the extra [{extra}]")
        raise


def _fail(message: str) -> None:
    if path := os.environ.get(ERROR_FILE):
        with suppress(OSError):
            Path(path).write_text(message, encoding="utf-8")
            sys.exit(1)
    sys.exit(f"Error: {message}")

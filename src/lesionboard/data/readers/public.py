"""Public data sets that can be named in place of a path."""

import hashlib
import os
import urllib.request
from pathlib import Path

from lesionboard.errors import DataError
from lesionboard.files import atomic

# name: (address, MD5 as its publisher gives it)
PUBLIC_SETS = {
    "breastmnist": (
        "https://zenodo.org/records/10519652/files/breastmnist.npz",
        "750601b1f35ba3300ea97c75c52ff8f6",
    ),
}
MAX_BYTES = 200_000_000


def resolve_data(name: str | Path) -> Path:
    """The path itself, or the checked download of the public set that it names."""
    if Path(name).exists() or str(name).casefold() not in PUBLIC_SETS:
        return Path(name)
    address, checksum = PUBLIC_SETS[str(name).casefold()]
    file_name = address.rpartition("/")[2]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    target = cache / "lesionboard" / file_name
    if target.is_file() and _md5(target.read_bytes()) == checksum:
        return target
    if mirror := os.environ.get("LESIONBOARD_DATA_MIRROR"):
        address = f"{mirror.rstrip('/')}/{file_name}"
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            content = response.read(MAX_BYTES)
    except (OSError, ValueError) as error:
        raise DataError(
            f"Cannot download {address} ({error}): fetch it and give its path"
        ) from error
    if _md5(content) != checksum:
        raise DataError(f"{address} does not match its checksum {checksum}: try again later")
    with atomic(target) as scratch:
        scratch.write_bytes(content)
    return target


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()

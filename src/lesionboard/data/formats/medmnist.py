"""MedMNIST archives. Frames run through the training, validation and test images in turn."""

import zipfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from lesionboard.data.formats.base import MAX_VOXELS, Stack
from lesionboard.errors import DataError, LimitError

PARTS = ("train", "val", "test")


class MedMnist(Stack):
    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_VOXELS:
                    raise LimitError(f"{path.name} unpacks to over {MAX_VOXELS:,} bytes: split it")
            with np.load(path) as arrays:
                self.images = np.concatenate([arrays[f"{part}_images"] for part in PARTS])
                self.labels = {part: arrays[f"{part}_labels"] for part in PARTS}
        except (KeyError, ValueError, zipfile.BadZipFile) as error:
            raise DataError(
                f"{path.name} is no MedMNIST archive: it needs train_images, train_labels, "
                "and the same for val and test"
            ) from error
        one_label = all(labels.size == len(labels) for labels in self.labels.values())
        if not one_label or self.images.shape[3:] not in ((), (3,)):
            raise DataError(f"{path.name} holds volumes or several labels an image: use a 2D set")
        super().__init__(*self.images.shape[:3])

    def frame(self, index: int) -> np.ndarray:
        return self.images[index]


def open_archive(path: Path) -> MedMnist:
    return _open_once(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _open_once(path: Path, _modified: int) -> MedMnist:
    return MedMnist(path)

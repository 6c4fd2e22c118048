"""Pictures of cases, inside the page or beside it."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from PIL import Image

from lesionboard.runtime import in_threads

MOST_EMBEDDED = 300  # pictures of mistakes, which keeps the page small enough to send
FOLDER = "mistakes"


@dataclass
class Picture:
    image: Image.Image
    caption: str

    @property
    def address(self) -> str:
        return data_address("image/jpeg", _jpeg(self.image))


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return file.getvalue()


def addresses(
    sets: Iterable[list[int]], picture_of: Callable[[int], Image.Image], folder: Path
) -> dict[int, str]:
    """By case. The first of each set go into the page, and the others into files beside it."""
    cases = [case for case in chain(*zip_longest(*sets)) if case is not None]
    embedded = set(cases[:MOST_EMBEDDED])

    def address(case: int) -> str:
        content, name = _jpeg(picture_of(case)), f"{FOLDER}/{case}.jpg"
        if case in embedded:
            return data_address("image/jpeg", content)
        (folder / FOLDER).mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
        return name

    return dict(zip(cases, in_threads(address, cases), strict=True))

"""A pydicom decoding plugin for 12-bit and lossless JPEG, which Pillow cannot read."""

from typing import Any

import imagecodecs
from pydicom import uid

DECODER_DEPENDENCIES = dict.fromkeys(
    (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), ("imagecodecs",)
)


def is_available(transfer_syntax: str) -> bool:
    return transfer_syntax in DECODER_DEPENDENCIES


def decode(frame: bytes, runner: Any) -> bytes:
    # Naming one colour space twice leaves the conversion to pydicom.
    space = "RGB" if runner.samples_per_pixel == 3 else None
    pixels = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()

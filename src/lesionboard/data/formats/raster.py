"""PNG, JPEG, TIFF, BMP, PGM, GIF and WebP."""

import io

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from lesionboard.data.formats.base import MAX_PIXELS, Stack, check_size
from lesionboard.errors import LimitError

# Pillow can open many more, some by running other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "GIF", "WEBP")
DEEP_GREY = ("I", "F", "I;16", "I;16L", "I;16B")
QUARTER_TURNS = (5, 6, 7, 8)
PNG_BIT_DEPTH_OFFSET = 24
# Bit masks for an RGBA pixel read as one number, which is several times faster than by channel.
OPAQUE, COLOUR_BITS = 0xFF000000, 0x00FFFFFF
MOST_PAINTS = 32


def _rgba(image: Image.Image) -> np.ndarray:
    return np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))


def grey_if_possible(pixels: np.ndarray) -> np.ndarray:
    """Reduce grey RGB to one channel: it is a third of the work, and users know labels by grey value."""
    red, green, blue = cv2.split(pixels)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else pixels


class Raster(Stack):
    def __init__(self, content: bytes) -> None:
        try:
            self.image = image = Image.open(io.BytesIO(content), formats=FORMATS)
        except Image.DecompressionBombError as error:
            raise LimitError(
                f"it has more than the limit of {MAX_PIXELS:,} pixels: crop it or scale it down"
            ) from error
        self.content, self.lossy = content, image.format in ("JPEG", "MPO")
        # A camera JPEG's second frame is a thumbnail.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        super().__init__(count, image.height, image.width)
        # Pillow turns a TIFF by itself.
        self.orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if self.orientation in QUARTER_TURNS and image.format != "TIFF":
            self.shape = self.shape[::-1]

    def _upright(self, index: int) -> Image.Image:
        self.image.seek(index)
        check_size(1, self.image.height, self.image.width)  # a TIFF's pages may differ
        return self.image if self.orientation == 1 else ImageOps.exif_transpose(self.image)

    def frame(self, index: int) -> np.ndarray:
        image = self._upright(index)
        if image.mode in DEEP_GREY:
            pixels = np.asarray(image)
            pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
            return pixels.max() - pixels if self._tag("PhotometricInterpretation") == 0 else pixels
        if self._deep_colour():
            # Pillow keeps only the high byte of 16-bit colour.
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
            return np.asarray(cv2.imdecode(np.frombuffer(self.content, np.uint8), flags))
        if image.mode in ("L", "RGB"):
            return np.asarray(image)
        pixels = _rgba(image)
        if pixels.view("<u4").min() < OPAQUE:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA)  # as shown on black
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)

    def stored(self, index: int) -> np.ndarray:
        image = self._upright(index)
        if image.mode in ("1", "L", *DEEP_GREY):
            return np.asarray(image)
        if image.mode == "P":
            colours = np.reshape(image.getpalette() or [], (-1, 3)).tolist()
            self.palette = {
                tuple(colours[n]): n
                for n in np.unique(np.asarray(image)).tolist()
                if n < len(colours)
            }
        if self._deep_colour():
            return self.frame(index)
        pixels = _rgba(image)
        packed = pixels.view("<u4")
        if packed.min() >= OPAQUE:
            return grey_if_possible(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB))
        # A lesion that is painted in black, or cut out of its image, is known by its alpha alone.
        paints = packed[packed > COLOUR_BITS] & COLOUR_BITS
        if not paints.any() or len(np.unique(paints[:: 1 + len(paints) // 4000])) > MOST_PAINTS:
            return cv2.extractChannel(pixels, 3)
        on_black = cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA)
        return grey_if_possible(cv2.cvtColor(on_black, cv2.COLOR_RGBA2RGB))

    def _tag(self, name: str) -> object:
        return getattr(self.image, "tag_v2", {}).get(ExifTags.Base[name])

    def _deep_colour(self) -> bool:
        if self.image.format == "PNG":
            return self.content[PNG_BIT_DEPTH_OFFSET] == 16
        return self.count == 1 and self._tag("BitsPerSample") == (16, 16, 16)

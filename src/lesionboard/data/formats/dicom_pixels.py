"""A DICOM frame's stored values, and the same as a viewer shows them."""

from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import (
    apply_color_lut,
    apply_modality_lut,
    apply_voi,
    as_pixel_options,
    get_decoder,
    pixel_array,
)

from lesionboard.data.formats.isolation import isolated


def functional_group(dataset: Dataset, sequence: str, index: int) -> Dataset:
    """Where an enhanced multi-frame file keeps a frame's attributes; else the top level."""
    for groups, item in (("PerFrame", index), ("Shared", 0)):
        items = dataset.get(f"{groups}FunctionalGroupsSequence") or []
        if item < len(items) and items[item].get(sequence):
            return items[item].get(sequence)[0]
    return dataset


def stored_values(dataset: Dataset, index: int) -> np.ndarray:
    """YBR arrives as RGB."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == uid.RLELossless:  # pydicom reads these in Python
        return pixel_array(dataset, index=index)
    options = as_pixel_options(dataset)
    frame = get_frame(
        dataset.PixelData,
        index,
        number_of_frames=options["number_of_frames"],
        extended_offsets=options.pop("extended_offsets", None),
    )
    return isolated(_decompress, str(syntax), frame, options | {"number_of_frames": 1})


def _decompress(syntax: str, frame: bytes, options: dict[str, Any]) -> np.ndarray:
    from lesionboard.data.formats import jpeg_plugin

    decoder = get_decoder(syntax)
    # Named, so that the pixels do not depend on which other plugins are installed.
    plugin = "pillow" if syntax == uid.JPEGBaseline8Bit else ""
    if jpeg_plugin.is_available(syntax):
        plugin = "imagecodecs"
        if plugin not in decoder.available_plugins:
            decoder.add_plugin(plugin, (jpeg_plugin.__name__, "decode"))
    return decoder.as_array(encapsulate([frame]), index=0, decoding_plugin=plugin, **options)[0]


def shown_values(dataset: Dataset, index: int) -> np.ndarray:
    stored = stored_values(dataset, index)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)[..., :3]
        return colours if colours.max() > 255 else colours.astype(np.uint8)
    if stored.ndim == 3:
        return stored
    modality = functional_group(dataset, "PixelValueTransformationSequence", index)
    pixels = apply_modality_lut(stored, modality)
    pixels = _apply_voi(pixels, functional_group(dataset, "FrameVOILUTSequence", index))
    # An INVERSE Presentation LUT Shape restates MONOCHROME1; it is no second inversion.
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        pixels = np.invert(pixels) if pixels.dtype.kind in "ui" else -pixels
    padding = _padding(stored, dataset)
    if padding is not None and not padding.all():
        return np.where(padding, pixels[~padding].min(), pixels)
    return pixels


def _padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray | None:
    """The pixels outside the field of view, which would stretch the grey range."""
    value = dataset.get("PixelPaddingValue")
    if not isinstance(value, int):
        return None
    limit = dataset.get("PixelPaddingRangeLimit")
    ends = np.array([value, limit if isinstance(limit, int) else value])
    if stored.dtype == np.int16:  # scanners often write a negative value as unsigned
        ends = ends.astype(np.int16)
    return (stored >= ends.min()) & (stored <= ends.max())


def _first(value: Any) -> float:
    return float(value[0] if isinstance(value, MultiValue) else value)


def _apply_voi_table(pixels: np.ndarray, dataset: Dataset) -> np.ndarray:
    # pydicom holds its indices in the entries' type, so those of an 8-bit table would wrap at 256.
    table = dataset.VOILUTSequence[0]
    entries, first, bits = table.LUTDescriptor
    table.LUTDescriptor = [entries, first, 16]
    looked_up = apply_voi(np.rint(pixels).astype(np.int32), dataset)
    table.LUTDescriptor = [entries, first, bits]
    return looked_up.astype(np.uint8) if bits == 8 else looked_up


def _apply_voi(pixels: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The first VOI table, else the first window."""
    if dataset.get("VOILUTSequence"):
        return _apply_voi_table(pixels, dataset)
    if dataset.get("WindowCenter") is None or not dataset.get("WindowWidth"):
        return pixels
    # pydicom's own windowing needs the top-level data set, which enhanced files leave empty.
    centre, width = _first(dataset.WindowCenter), _first(dataset.WindowWidth)
    function = dataset.get("VOILUTFunction") or "LINEAR"
    if function == "LINEAR":
        centre, width = centre - 0.5, width - 1
    offset = (pixels.astype(np.float32) - centre) / max(width, 1e-6)
    unit = 0.5 + np.tanh(2 * offset) / 2 if function == "SIGMOID" else np.clip(offset + 0.5, 0, 1)
    return np.rint(unit * 65535).astype(np.uint16)

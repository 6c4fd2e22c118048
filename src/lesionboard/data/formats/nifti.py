"""NIfTI volumes."""

import gzip
import io

import nibabel

from lesionboard.data.formats.volume import Volume

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
NIFTI2_HEADER_SIZE = 540


def open_nifti(content: bytes) -> Volume:
    raw = io.BytesIO(content)
    stream = gzip.GzipFile(fileobj=raw) if content.startswith(b"\x1f\x8b") else raw
    size = stream.read(4)
    stream.seek(0)
    second = NIFTI2_HEADER_SIZE in (int.from_bytes(size, "little"), int.from_bytes(size, "big"))
    image = (nibabel.Nifti2Image if second else nibabel.Nifti1Image).from_stream(stream)
    header = image.header
    unit = MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    volume = Volume(image.dataobj, image.affine, tuple(unit * float(z) for z in header.get_zooms()))
    volume.has_geometry = bool(header["qform_code"] or header["sform_code"])
    return volume

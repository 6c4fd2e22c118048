"""Small files of every format that is read, and seeded damage to them."""

import gzip
import json

import numpy as np
import volumes
from builders import dicom, disc, encode, jpeg_dicom, picture
from pydicom import uid


def fuzz_samples(folder):
    """The field to damage, and a request's files."""
    grey, mask = picture(), disc()
    deep = grey.astype(np.uint16) * 16
    images = [
        *(encode(grey, kind) for kind in ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")),
        encode(deep, "TIFF", compression="tiff_lzw"),
        dicom(deep),
        *(
            dicom(deep, syntax=s)
            for s in (uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless)
        ),
        dicom(grey, syntax=uid.DeflatedExplicitVRLittleEndian),
        jpeg_dicom(grey, uid.JPEGBaseline8Bit),
        jpeg_dicom(deep, uid.JPEGExtended12Bit, bitspersample=12),
        jpeg_dicom(deep, uid.JPEGLosslessSV1, bitspersample=16, lossless=True),
        volumes.enhanced([3, 2, 1]),
        gzip.decompress(volumes.nifti(volumes.VOXELS[:2])),
        *(volumes.itk(folder / name, volumes.VOXELS).read_bytes() for name in ("a.nrrd", "a.mha")),
    ]
    runs = {"size": [48, 64], "counts": [500, *[10, 38] * 9, 10, 2130]}
    coco = {
        "images": [{"id": 1, "file_name": "upload"}],
        "annotations": [{"image_id": 1, "segmentation": runs}],
    }
    circle = {"shapes": [{"label": "a", "shape_type": "circle", "points": [[30, 20], [39, 20]]}]}
    masks = [
        encode(mask),
        encode(255 * mask.astype(np.uint8), "JPEG"),
        *(json.dumps(d).encode() for d in (coco, circle)),
    ]
    one_segment = volumes.structure_set().replace(b"CLOSED_PLANAR", b"OPEN_PLANAR  ", 2)
    volume = volumes.enhanced(list(range(8)))
    mask_volumes = [
        gzip.decompress(volumes.nifti(volumes.LESION)),
        one_segment,
        volumes.segmentation(lesion_only=True),
    ]
    return [
        *(("image", {"image": image}) for image in images),
        *(("mask", {"image": images[0], "mask": each}) for each in masks),
        *(("mask", {"image": volume, "mask": each}) for each in mask_volumes),
    ]


def mutated(content, random):
    """Cut short, or with a few bytes changed, most often in the header."""
    damaged = bytearray(content)
    if random.random() < 0.1:
        return bytes(damaged[: random.integers(len(damaged))])
    reach = min(len(damaged), random.choice([200, 900, len(damaged)]))
    for place in random.integers(reach, size=random.integers(1, 5)):
        damaged[place] = random.choice([0, 255, 127, ord("9"), random.integers(256)])
    return bytes(damaged)

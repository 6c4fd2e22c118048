"""What the words of a column's header say about the column."""

import re


def words_in(text: str) -> set[str]:
    """`ScannerID`, `scanner_id` and `Scanner ID` have the same words. A plural adds its singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    words = set(re.findall(r"[^\W\d_]+", spaced))
    return words | {word.removesuffix("s") for word in words}


_FRAME = words_in("frame image img picture matrix")
_EXTENT = words_in("size width height shape dimension dim")
_ACQUISITION = words_in(
    """
    site hospital center centre clinic institution institute facility country source dataset
    database cohort collection batch scanner device machine manufacturer vendor model equipment
    system station software probe transducer coil detector operator sonographer technologist
    modality protocol sequence preset mode view projection plane phase contrast doppler
    acquisition gain frequency tesla kvp exposure zoom fov resolution pixel spacing format
    compression quality caliper calliper marks marked annotation annotated overlay text burned
    watermark artifact artefact
    """
)
_ACQUISITION_PHRASES = (
    {"data", "set"},
    {"field", "strength"},
    {"slice", "thickness"},
    {"bit", "depth"},
    {"scan", "depth"},
    {"scan", "year"},
    {"skin", "marker"},
)
# These turn a word such as `site` or `model` into a finding.
_CLINICAL = words_in(
    """
    tumor tumour lesion mass nodule biopsy anatomic anatomical primary metastasis diagnosis
    pathology histology report reader radiologist score prediction enhancement vascularity label
    """
)


def gives_image_size(header: str) -> bool:
    words = words_in(header)
    return "resolution" in words or bool(words & _FRAME and words & _EXTENT)


def describes_acquisition(header: str) -> bool:
    """Whether it is about how or where the picture was made, which leaves traces in its pixels."""
    words = words_in(header)
    named = bool(words & _ACQUISITION) or any(words >= phrase for phrase in _ACQUISITION_PHRASES)
    return (named or gives_image_size(header)) and not words & _CLINICAL

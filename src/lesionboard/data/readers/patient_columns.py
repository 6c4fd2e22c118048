"""Which column of a table says who the patient is."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import groupby

from lesionboard.data.headers import describes_acquisition, words_in
from lesionboard.data.table import column_key

# Best first. They outrank every other header, so that a study's ids stay as its ledger has them.
USUAL = ("patient", "patientid", "patientnumber", "subjectid", "subject", "caseid")

_PERSON = (
    "(patients?|pat|pt|subjects?|subj|participant|person|volunteer|patienten|patiente|paciente"
    "|pacient|paziente)"
)
_ID = "(ids?|no|nr|num|number|nummer|code|key|identifier|uid|uuid|hash|ref|idx|index|pseudonym|mrn)"
_MASKED = "(anon|anonymous|(anonymi|pseudonymi)[sz]ed|pseudo|deid|deidentified|hashed|unique)"
_ID_HEADER = re.compile(
    f"({_MASKED}|study|research|hospital|dicom|original)?"
    f"({_PERSON}(study|record)?{_ID}|(id|no|nr|num){_PERSON}|pid|usubjid|subj|participant|person"
    f"|patients?|patiente|paciente|paziente|(mrn|empi|medicalrecord){_ID}?|(nhs|chart){_ID})"
    f"{_MASKED}?"
)
_NAME_HEADER = re.compile(f"{_PERSON}(full)?name|(nameof|nom|nombre){_PERSON}|fullname")

_ID_WORDS = words_in(
    """
    id uid uuid no nr num number code key identifier pseudonym name surname lastname initials who
    case record accession study exam examination visit encounter folder patient subject
    """
)
_OTHER_WORDS = words_in(
    """
    age sex gender weight height bmi size diameter width length depth area volume mm cm ml count
    total date time year month day birth dob birads rads tirads lirads density grade stage score
    type status class label category diagnosis histology pathology icd snomed finding description
    note comment history result reader radiologist rater annotator doctor physician image img
    slice frame instance row fold split mask roi lesion tumor tumour nodule side laterality zip
    postal race ethnicity
    """
)
_CODE = re.compile(
    r"[^\W\d]+[-_ ]?\d{2,}[\w-]*|[^\W\d]\d+"  # P001, K-17, P7
    r"|0\d+|\d{5,}|\d+([-/]\d+)+|\d+(\.\d+){3,}"  # 007, a record number, a UID
    r"|[A-Z]{2,5}|(?i:[\da-f-]{8,})"  # initials, a hash
    r"|[^\W\d]+(, ?|\^| )[A-Z][^\W\d]*\.?"  # a name
)
FEWEST_PEOPLE = 8  # with fewer distinct values, an unknown column holds categories
LARGEST_SHARE = 0.25  # of the rows, for one person
MOST = 0.8


def is_patient_header(header: str) -> bool:
    """Whether a column of this name holds patients' ids or names."""
    return _rank(header) is not None


def is_name_header(header: str) -> bool:
    return bool(_NAME_HEADER.fullmatch(column_key(header)))


def patient_columns(headers: Sequence[str]) -> list[int]:
    """The positions of the headers that name the patient, best first: ids come before names."""
    ranks = [(_rank(header), index) for index, header in enumerate(headers)]
    return [index for _, index in sorted(pair for pair in ranks if pair[0] is not None)]


def find_patient_column(headers: Sequence[str]) -> int | None:
    return next(iter(patient_columns(headers)), None)


def _rank(header: str) -> int | None:
    key = column_key(header)
    if key in USUAL:
        return USUAL.index(key)
    if _ID_HEADER.fullmatch(key):
        return len(USUAL)
    return len(USUAL) + 1 if is_name_header(header) else None


def joins(values: Sequence[str], units: Sequence[Hashable]) -> bool:
    """Whether rows of different units share a value."""
    pairs = {(value.casefold(), unit) for value, unit in zip(values, units, strict=True) if value}
    return len(pairs) > len({value for value, _ in pairs})


def looks_like_ids(header: str, values: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether a column that is not known by name may tell people apart, given one row a case."""
    words = words_in(header)
    if words & _OTHER_WORDS or describes_acquisition(header):
        return False
    counts = Counter(value for value in values if value)
    filled = counts.total()
    if 2 * filled < len(values) or len(counts) < 2:
        return False
    if words & _ID_WORDS:
        return len(counts) >= min(FEWEST_PEOPLE, filled / 4)
    if len(counts) < FEWEST_PEOPLE or max(counts.values()) > LARGEST_SHARE * filled:
        return False
    # A person mostly has one label, while a value that repeats by chance does not.
    repeated = [value for value, count in counts.items() if count > 1]
    classes = Counter(value for value, _ in set(zip(values, labels, strict=True)))
    alike = sum(classes[value] == 1 for value in repeated)
    if len(repeated) < 3 or alike < 0.7 * len(repeated):
        return False
    coded = sum(bool(_CODE.fullmatch(value)) for value in counts) >= MOST * len(counts)
    return coded or _counts_up(values)


def _counts_up(values: Sequence[str]) -> bool:
    """Whether the values count upwards, as 1, 1, 2, 3, 3 does."""
    runs = [value for value, _ in groupby(values)]
    return any(runs == [str(start + step) for step in range(len(runs))] for start in (0, 1))

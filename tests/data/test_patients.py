"""Who a case belongs to: from a sheet's column, or from headers and lesions."""

import numpy as np
import pytest
from builders import SHARED, cases_of, dicom, needs_shared, picture, save, write_rows

from lesionboard.data.audit import audit
from lesionboard.data.decode import read_entry
from lesionboard.data.ingest import ingest
from lesionboard.data.listing import raise_fatal
from lesionboard.data.people import check_ids
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.readers.patient_columns import find_patient_column, is_patient_header
from lesionboard.data.reading import Reading
from lesionboard.data.splits import LEFT_OUT, TEST, Ledger, Splitting, leaking, split_cases
from lesionboard.data.tissue import TissueTask, patch_entries
from lesionboard.ensemble.predictions import read_predictions
from lesionboard.errors import DataError
from lesionboard.evaluation.cohort import Cohort

ROWS = np.arange(60)
PAIRS = ROWS // 2
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("sheets")
    for row in ROWS:
        save(root / f"{row}.png", picture(row))
    return root


def listed(folder, others, labelled=True, **reading):
    rows = [
        {"image": f"{row}.png", "label": "ab"[row // 2 % 2]}
        | {name: values[row] for name, values in others.items()}
        for row in ROWS
    ]
    sheet = write_rows(folder / "labels.csv", rows)
    listing = read_data(sheet, Reading(**reading), labelled=labelled)
    raise_fatal(listing.problems)
    return listing


def patients(listing):
    return [entry.patient for entry in listing.entries]


@pytest.mark.parametrize(
    "header",
    [
        *("MRN", "PID", "pt_id", "Patient No.", "patient_name", "Patient #", "PatNr", "USUBJID"),
        *(
            "Medical Record Number",
            "participant_id",
            "anon_patient_id",
            "NHS number",
            "ID paciente",
        ),
        *("Patient's Name", "subj", "Patient ID (anonymised)"),
    ],
)
def test_a_patient_column_is_recognised(folder, header):
    assert is_patient_header(header)
    assert patients(listed(folder, {header: PAIRS})) == list(map(str, PAIRS))


@pytest.mark.parametrize(
    "header", ["pT", "patient_age", "Patient sex", "path_no", "hospital_id", "id", "name", "case"]
)
def test_other_headers_are_not(header):
    assert not is_patient_header(header)


@pytest.mark.parametrize(
    "headers",
    [
        ("patient_name", "MRN"),
        ("MRN", "CaseID"),
        ("CaseID", "Patient ID"),
        ("Patient ID", "patient"),
        ("MRN", "subject"),
    ],
)
def test_of_several_the_best_is_taken(folder, headers):
    assert find_patient_column(["image", *headers]) == 2
    listing = listed(folder, dict(zip(headers, (PAIRS + 100, PAIRS), strict=True)))
    assert patients(listing) == list(map(str, PAIRS))
    assert not listing.problems


@pytest.mark.parametrize("wiped", ["", "ANONYMOUS"])
def test_a_wiped_column_is_passed_over(folder, wiped):
    assert patients(listed(folder, {"MRN": [wiped] * 60, "pt name": PAIRS}))[2] == "1"
    assert patients(listed(folder, {"MRN": [wiped] * 60}))[2] is None


def test_a_gap_in_the_ids_names_their_column(folder):
    with pytest.raises(DataError, match=r"row 2.*`MRN` is empty"):
        listed(folder, {"MRN": ["", *PAIRS[1:]]})


def test_a_pattern_outranks_a_loosely_named_column(folder):
    assert patients(listed(folder, {"PID": PAIRS}, patient_pattern=r"\d+"))[3] == "3"


def test_unused_ids_that_join_the_chosen_ones_are_reported(folder):
    (problem,) = listed(folder, {"CaseID": ROWS, "MRN": PAIRS}).problems
    assert "--column patient=MRN" in problem.message


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("ID", PAIRS),
        ("Study no", RANDOM.permutation(PAIRS)),
        ("Name", [f"Woman {chr(65 + n // 3)}" for n in ROWS]),
        ("accession", [0, *ROWS[:-1]]),
        ("Akte", [f"K-{n:03d}" for n in PAIRS]),
        ("dossier", PAIRS * 977 + 1_000_000),
        ("Kürzel", [f"AL{chr(65 + n % 26)}{chr(65 + n // 26)}" for n in PAIRS]),
        ("Frau", PAIRS + 1),
    ],
)
def test_what_looks_like_an_id_is_asked_about(folder, header, values):
    with pytest.raises(DataError, match=f"'{header}'.*patient=.?{header}.*--column patient=none"):
        listed(folder, {header: values})
    assert all(patients(listed(folder, {header: values}, columns={"patient": header})))
    assert not any(patients(listed(folder, {header: values}, columns={"patient": "None"})))
    assert listed(folder, {header: values}, labelled=False).entries
    assert listed(folder, {header: values}, patient_pattern=r"\d+").entries
    assert listed(folder, {header: values, "patient": PAIRS}).entries


def test_ordinary_columns_raise_no_question(folder):
    columns = {
        "age": PAIRS + 30,
        "Alter": RANDOM.integers(30, 80, 30)[PAIRS],
        "frame_size": [f"{800 + n}x600" for n in PAIRS],
        "site": [f"H{n:02d}" for n in PAIRS],
        "hospital_id": ROWS // 6,
        "Scanner ID": [f"GE{n // 6}" for n in ROWS],
        "BI-RADS": RANDOM.choice(["2", "3", "4a", "4b", "4c", "5"], 60),
        "diameter_mm": PAIRS + 5,
        "SWE": RANDOM.uniform(0, 9, 30).round(1)[PAIRS],
        "area": PAIRS * 977 + 10_000,
        "No.": ROWS,
        "uid": [f"X{n:04d}" for n in ROWS],
        "slice_no": ROWS % 10,
        "reader_id": ROWS % 6,
        "TNM": [f"T{n % 4}N{n % 3}M0" for n in PAIRS],
        "Histology code": [f"M{8500 + n}" for n in PAIRS],
        "exam date": [f"202401{n + 1:02d}" for n in PAIRS],
        "fold": ROWS % 5,
        "empty": [""] * 60,
    }
    assert not any(patients(listed(folder, columns)))
    assert listed(folder, {"lesion": PAIRS, "exam_id": PAIRS}).entries


@needs_shared
def test_no_real_sheet_raises_a_question():
    for sheet in [*SHARED.glob("data/*/*.csv"), *SHARED.glob("data/*/*.xlsx")]:
        assert not read_data(sheet, Reading()).problems


def test_predictions_have_the_same_patient_column(tmp_path):
    rows = [
        {"case": n, "member": "m", "label": "id", "p_id": 1, "p_b": 0, "pt name": n, "MRN": n // 2}
        for n in range(4)
    ]
    cohort = read_predictions(write_rows(tmp_path / "p.csv", rows)).cohort
    assert cohort.patients.tolist() == ["0", "0", "1", "1"]


def exported(folder, ids, **columns):
    """DICOM files with these ids in their headers, and a sheet in which pairs share a label."""
    rows = []
    for row, patient in enumerate(ids):
        (folder / f"{row}.dcm").write_bytes(dicom(picture(row), PatientID=str(patient)))
        rows.append(
            {"image": f"{row}.dcm", "label": "ab"[row // 2 % 2]}
            | {name: values[row] for name, values in columns.items()}
        )
    return write_rows(folder / "labels.csv", rows)


def counts(cases):
    cohort = Cohort.of(cases, ["a", "b"], None)
    return len(set(cohort.patients)), len(set(cohort.lesions))


def places_of(cases, ledger):
    return split_cases(cases, np.arange(len(cases)), ledger, Splitting(), seed=0)[0]


@pytest.mark.parametrize("lesions", [PAIRS + 1, [f"{'Ll'[n % 2]}{n // 2}" for n in ROWS]])
@pytest.mark.parametrize("ids", [ROWS, [n if n % 2 else "" for n in ROWS]])
def test_views_of_one_lesion_are_one_person_whatever_their_headers_say(tmp_path, ids, lesions):
    cases = cases_of(exported(tmp_path, ids, lesion=lesions))
    assert counts(cases) == (30, 30)
    places = places_of(cases, Ledger({}, 5))
    assert np.array_equal(places[::2], places[1::2])
    assert LEFT_OUT not in places


@pytest.mark.parametrize(
    ("lesions", "expected"),
    [
        (["1"] * 60, 30),
        (["LEFT", "RIGHT"] * 30, 60),
        (["LEFT", "LEFT", "RIGHT", "RIGHT"] * 15, 30),
        (["1", "2"] * 2 + ["1"] * 56, 32),
        ([f"{n % 9 + 1} o'clock" for n in PAIRS], 30),
    ],
)
def test_lesions_named_within_a_patient_join_nobody(tmp_path, lesions, expected):
    assert counts(cases_of(exported(tmp_path, PAIRS, lesion=lesions))) == (30, expected)


def test_patients_that_the_sheet_names_are_never_joined(tmp_path):
    assert counts(cases_of(exported(tmp_path, ROWS, patient=ROWS, lesion=PAIRS))) == (60, 60)


def test_patches_of_one_lesion_stay_one_person(folder):
    box = {name: [16] * 60 for name in ("x", "y", "width", "height")}
    cases = ingest(listed(folder, {"lesion": PAIRS} | box).entries[:2]).cases
    task = TissueTask(window=8)
    patches = [entry for case in cases for entry in patch_entries(case, read_entry(case)[0], task)]
    assert len({case.person for case in ingest(patches).cases}) == 1


def test_a_ledger_that_parted_a_lesions_views_moves_nobody_and_leaks_nothing(tmp_path):
    ledger = Ledger({}, 5)
    before = places_of(cases_of(exported(tmp_path, ROWS)), ledger)
    cases = cases_of(exported(tmp_path, ROWS, lesion=PAIRS))
    after = places_of(cases, ledger)
    assert np.array_equal(after[after != LEFT_OUT], before[after != LEFT_OUT])
    assert np.array_equal(after == TEST, before == TEST)
    assert np.array_equal(places_of(cases, ledger), after)
    after[leaking(cases, ROWS, after)] = LEFT_OUT
    assert all(len(set(pair) - {LEFT_OUT}) == 1 for pair in after.reshape(-1, 2))


@pytest.mark.parametrize("placeholder", ["ANONYMOUS", "12345"])
def test_one_id_in_every_header_is_named(tmp_path, placeholder):
    sheet = exported(tmp_path, [placeholder] * 20)
    cases = cases_of(sheet)
    with pytest.raises(DataError, match=f"20 of 20 .*'{placeholder}'.*--column patient=none"):
        check_ids(cases)
    assert "placeholder_id" in [problem.kind for problem in audit(cases, ROWS[:20]).problems]
    cases = cases_of(sheet, columns={"patient": "none"})
    check_ids(cases)
    assert len({case.person for case in cases}) == 20


def test_true_header_ids_count_without_a_patient_column(tmp_path):
    cases = cases_of(exported(tmp_path, PAIRS[:20]), columns={"patient": "none"})
    assert len({case.person for case in cases}) == 10


def test_lesion_numbers_that_stand_in_for_patients_are_named(folder):
    with pytest.raises(DataError, match=r"`lesion` '1'.*`patient` column"):
        check_ids(ingest(listed(folder, {"lesion": ["1"] * 60}).entries).cases)

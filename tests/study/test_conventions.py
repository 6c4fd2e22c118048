"""A study's own way of reading its data, and outputs that must not replace inputs."""

import json
import shutil

import pytest
from builders import cli, files_of, lesion_set, read_rows, write_rows

import lesionboard
from lesionboard.data.reading import Reading
from lesionboard.errors import DataError, ParamsError
from lesionboard.lifecycle.remembered import recall
from lesionboard.study.params import Data


def rewritten(sheet, image="Scan", label="Diagnosis", labels=("B", "M")):
    names = dict(zip(("benign", "malignant"), labels, strict=True))
    rows = [
        {image: row["image"], label: names[row["label"]], "mask": row["mask"], "Room": "1"}
        for row in read_rows(sheet)
    ]
    return write_rows(sheet, rows)


@pytest.fixture(scope="module")
def own_study(tmp_path_factory):
    root = tmp_path_factory.mktemp("conventions")
    sheet = rewritten(lesion_set(root / "home", 44, views=1))
    rows = read_rows(sheet)
    rows[0]["Diagnosis"] = "unsure"
    (root / "home" / rows[1]["mask"]).unlink()
    (root / "home" / rows[2]["Scan"]).write_text("cut")
    write_rows(sheet, rows)
    away = lesion_set(root / "away", 14, views=1, first=500, prefix="Q")
    rewritten(away, "File", "Truth", ("Benign.", "1.0"))
    settings = {
        "members": {"shape": {"kind": "shape"}},
        "split.folds": 3,
        "data.sets.home": {"columns": {"image": "Scan", "label": "Diagnosis", "site": "Room"}},
        "data.sets.away": {
            "columns": {"label": "Truth"},
            "patient_pattern": r"^Q(\d+)",
            "labels": {"1": "malignant"},
        },
    }
    study = lesionboard.init(
        root / "study",
        sheet,
        external=away,
        settings=settings,
        patient_pattern=r"^P(\d+)",
        labels={"B": "benign", "M": "malignant", "unsure": None, "typo": "benign"},
        unusable="leave_out",
    )
    cli("run", study)
    return study


def test_the_flow_table_counts_what_is_left_out_by_cause(own_study):
    flow = read_rows(own_study / "outputs/report/tables/patient-flow.csv")
    counts = {row[""]: row["cases"] for row in flow}
    assert (counts["all cases listed"], counts["all cases read"]) == ("58", "55")
    assert counts["left out: a file is missing"] == counts["left out: labelled unsure"] == "1"
    assert sum(name.startswith("left out") for name in counts) == 3
    assert "'typo'" in (own_study / "outputs/audit.json").read_text()
    assert json.loads((own_study / "metrics.json").read_text())["external_auc"]


def test_a_study_remembers_how_its_data_is_written(own_study, tmp_path):
    found = lesionboard.evaluate(own_study, own_study.parent / "away")
    assert (found.cases, found.patients) == (14, 14)
    assert lesionboard.evaluate(own_study, own_study.parent / "home").left_out[
        "(a file is missing)"
    ]
    new = lesion_set(tmp_path / "new", 12, views=1, first=900, prefix="Z")
    for sheet in (shutil.copy(new, new.with_name("plain.csv")), rewritten(new)):
        lesionboard.predict(own_study, sheet, tmp_path / "out.csv")
        assert len(read_rows(tmp_path / "out.csv")) == 12
        assert lesionboard.evaluate(own_study, sheet).cases == 12
    with pytest.raises(DataError, match="no column 'Ward'"):
        lesionboard.predict(own_study, new, tmp_path / "out.csv", columns={"site": "Ward"})


def test_no_output_replaces_an_input(own_study, tmp_path):
    sheet = lesion_set(tmp_path / "new", 2, views=1)
    sheet = sheet.rename(sheet.with_name("explanations.csv"))
    image, mask = (sheet.parent / read_rows(sheet)[0][key] for key in ("image", "mask"))
    bundle = shutil.copytree(own_study / "outputs/bundle", tmp_path / "bundle")
    (tmp_path / "link.csv").hardlink_to(mask)
    before = files_of(tmp_path)
    for model, source, out, options in [
        (bundle, image, mask, {"mask": mask}),
        (bundle, sheet, image, {}),
        (bundle, sheet, tmp_path / "link.csv", {}),
        (bundle, sheet, tmp_path / "absent/../new/explanations.csv", {}),
        (bundle, sheet.parent, sheet, {}),
        (bundle, sheet, bundle / "bundle.json", {}),
        (own_study, sheet, own_study / "params.yaml", {}),
        (own_study, sheet, own_study / "outputs/ledger.csv", {}),
    ]:
        with pytest.raises(ParamsError, match="is an input too"):
            lesionboard.predict(model, source, out, **options)
    with pytest.raises(ParamsError, match="is an input too"):
        lesionboard.explain_cases(bundle, sheet, sheet.parent)
    with pytest.raises(ParamsError, match="is an input too"):
        lesionboard.preview(image, mask, mask=mask)
    assert files_of(tmp_path) == before
    (tmp_path / "tables").mkdir()
    with pytest.raises(ParamsError, match="is an input too"):
        lesionboard.ensemble_predictions(sheet.rename(tmp_path / "tables/members.csv"), tmp_path)


def test_audit_fails_when_it_reads_no_case(tmp_path):
    sheet = write_rows(tmp_path / "labels.csv", [{"image": "gone.png", "label": "benign"}])
    assert "gone.png does not exist" in cli("audit", sheet, ok=False).stderr


def test_a_set_overrides_only_what_it_names():
    data = Data(
        train={"a": "a", "b": "b"},
        columns={"site": "Room"},
        patient_pattern="^P",
        mask_label=2,
        sets={"b": {"columns": {"label": "Truth"}, "patient_pattern": None}},
    )
    data = Data.model_validate(data.model_dump())
    own = data.reading_for("b")
    assert own.columns == {"site": "Room", "label": "Truth"} and own.mask_label == "2"
    assert (data.reading_for("a").patient_pattern, own.patient_pattern) == ("^P", None)
    with pytest.raises(ValueError, match="no data set"):
        Data(train={"a": "a"}, sets={"c": {}})


def test_options_win_over_what_is_remembered(own_study, tmp_path):
    reading = recall(own_study, tmp_path, Reading(labels={"b": "malignant"}, unusable="stop"))
    assert [reading.class_of(label) for label in "BM"] == ["malignant"] * 2
    assert reading.unusable == "stop"

"""A study of simulated multi-phase MRI with clinical variables and a reader, through each interface."""

import json
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas
import pytest
from browser import drop, needs_chromium, saved, visiting
from builders import TINY, cli, read_rows, server, write_rows
from sklearn.metrics import roc_auc_score

import lesionboard
from lesionboard.data.dynamic_phantoms import write_dynamic_phantoms
from lesionboard.errors import DataError

VIEW = {"kind": "lesion", "size": 32}
MEMBERS = {
    "tuned": {"kind": "finetune", "backbone": TINY, "view": VIEW, "epochs": 1},
    "zones": {"kind": "zones", "backbone": TINY, "view": VIEW},
    "shape": {"kind": "shape"},
}


def with_facts(sheet, seed):
    random, rows = np.random.default_rng(seed), read_rows(sheet)
    for start in range(0, len(rows), 3):
        malignant = rows[start]["label"] == "malignant"
        facts = {
            "Age": round(random.normal(50 + 14 * malignant, 10)) if start % 10 != 9 else "n/a",
            "sex": random.choice(["F", "M"]),
            "Drwho": f"LR-{np.clip(round(random.normal(2.7 + 1.6 * malignant, 1)), 1, 5)}",
            "remark": "=1+1",
        }
        for row in rows[start : start + 3]:
            row |= facts
    return write_rows(sheet, rows)


@pytest.fixture(scope="module")
def liver(tmp_path_factory, study_settings):
    root = tmp_path_factory.mktemp("dynamic")
    sheet = with_facts(write_dynamic_phantoms(root / "source", 90), 0)
    with_facts(write_dynamic_phantoms(root / "new", 24, seed=1), 1)
    named = {"data.clinical": ["age", "sex"], "data.readers": ["Drwho"], "log_report": True}
    study = lesionboard.init(
        root / "liver", sheet, settings=study_settings | named | {"members": MEMBERS}
    )
    assert "By lesion, from its views' scores and enhancement" in cli("run", study).stdout
    return study


@pytest.fixture(scope="module")
def new(liver):
    """Unseen patients' rows, and what `predict` writes for them."""
    sheet = liver.parent / "new" / "labels.csv"
    lesionboard.predict(liver, sheet, liver.parent / "new.csv")
    rows = [
        row | {key: sheet.parent / row[key] for key in ("image", "mask")}
        for row in read_rows(sheet)
    ]
    return rows, read_rows(liver.parent / "new.csv")


@pytest.fixture(scope="module")
def client(liver):
    with server("lesionboard", "serve", liver / "outputs" / "bundle") as running:
        yield running


def as_images(rows):
    return [{key: row[key] for key in ("image", "mask", "phase", "view")} for row in rows]


def test_only_the_phases_together_show_the_wash_out(liver):
    metrics = json.loads((liver / "metrics.json").read_text())
    assert max(metrics["oof_image_only_auc"], metrics["oof_lesion_plain_mean_auc"]) < 0.7
    assert min(metrics["oof_lesion_image_only_auc"], metrics["test_lesion_image_only_auc"]) > 0.9
    assert metrics["oof_auc"] > metrics["oof_image_only_auc"] + 0.1
    assert metrics["oof_reader1_model_auc"] == pytest.approx(metrics["oof_lesion_auc"])
    assert metrics["test_lesion_coverage"] > 0.7


def test_the_journals_table_holds_the_scores_and_stays_out_of_mlflow(liver, tmp_path):
    report, metrics = liver / "outputs" / "report", json.loads((liver / "metrics.json").read_text())
    table = pandas.read_csv(report / "case-predictions.csv")
    assert len(table) == 270 and set(table.remark) == {"'=1+1"} and table.left_out.isna().all()
    for part, name in (("oof", "out of fold"), ("test", "test")):
        cases = table[table.part == name]
        for rows, lead in ((cases, ""), (cases.drop_duplicates("patient"), "lesion_")):
            auc = roc_auc_score(rows.label == "malignant", rows[f"{lead}p_malignant"])
            assert auc == pytest.approx(metrics[f"{part}_{lead}auc"], abs=1e-3)
            called = rows[f"{lead}prediction"] == rows.label
            assert called.mean() == pytest.approx(metrics[f"{part}_{lead}accuracy"])
    lesionboard.predict(liver, liver.parent / "source", tmp_path / "all.csv")
    served = pandas.read_csv(tmp_path / "all.csv").lesion_p_malignant[table.part == "test"]
    assert served.tolist() == pytest.approx(
        table.lesion_p_malignant[table.part == "test"].tolist(), abs=1e-4
    )

    ages = table[table.part == "test"].drop_duplicates("patient").Age
    (age,) = (
        row
        for row in pandas.read_csv(report / "tables/cohort.csv").values
        if "median" in str(row[1])
    )
    assert age[0] == "Age" and age[3].startswith(f"{ages.median():g} (")
    advice = {row[""]: row for row in read_rows(report / "tables/checklist.csv")}
    assert "readers.csv" in advice["Against readers"]["this run supplies"]
    assert "no external set" in advice["External results"]["the authors must add"]
    assert "216 cases of 72 patients" in (report / "figures/flow.svg").read_text()
    logged = {path.name for path in (liver / "mlruns").rglob("*")}
    assert {"report.html", "decision.svg"} <= logged and "case-predictions.csv" not in logged
    bundle = b"".join(path.read_bytes() for path in (liver / "outputs/bundle").rglob("*.*"))
    assert b"Drwho" not in bundle + (liver / "mlflow.db").read_bytes()


def test_every_interface_gives_the_same_examination(liver, new, client):
    rows, written = (each[:3] for each in new)
    expected = pytest.approx(float(written[0]["lesion_p_malignant"]), abs=1e-6)
    clinical, model = {"age": int(rows[0]["Age"]), "sex": rows[0]["sex"]}, lesionboard.load(liver)
    answer = model.examine(as_images(rows[::-1]), clinical=clinical)
    assert answer.probabilities["malignant"] == expected
    assert answer.threshold == float(written[0]["lesion_threshold"]) != answer.images[0].threshold
    assert answer.images[0].solid.volume_mm3 == json.loads(written[0]["solid"])["volume_mm3"]

    files = [(key, row[key].read_bytes()) for row in rows for key in ("image", "mask")]
    form = {key: [row[key] for row in rows] for key in ("phase", "view")}
    form["clinical"] = json.dumps(clinical)
    served = client.post("/predict/examination", files=files, data=form).json()
    assert served["probabilities"]["malignant"] == expected and served["parts"] == answer.parts
    one = client.post("/predict", files=files[:2], data=form | {"phase": "0", "view": ""}).json()
    assert one["probabilities"]["malignant"] == pytest.approx(float(written[0]["p_malignant"]))
    assert client.get("/model").json()["views"] == ["arterial", "delayed", "portal"]

    frame = pandas.DataFrame(as_images(rows)).assign(lesion=1, patient=7, **clinical)
    frame[["image", "mask"]] = frame[["image", "mask"]].map(Path.read_bytes)
    stored = mlflow.pyfunc.load_model(lesionboard.models(liver)[0].source)
    assert stored.predict(frame.astype({"phase": int})).lesion_p_malignant[2] == expected


def test_what_is_missing_is_named_and_the_rest_is_used(liver, new, client, tmp_path):
    rows, model = new[0], lesionboard.load(liver)
    answers = [model.examine(as_images(rows[n : n + 3 : 2])) for n in range(0, len(rows), 3)]
    assert answers[0].missing_views == ["portal"] and answers[0].clinical_missing == ["age", "sex"]
    assert answers[0].probabilities == pytest.approx(answers[0].image_only)
    assert roc_auc_score([0, 1] * 12, [each.probabilities["malignant"] for each in answers]) > 0.85

    (image,) = as_images(rows[:1])
    young, old = (model.predict(**image, clinical={"Age": age, "sex": "x"}) for age in (35, 80))
    assert young.parts["age"] < 0 < old.parts["age"] and old.clinical_missing == ["sex"]
    with pytest.raises(DataError, match="no clinical variable 'agee': did you mean 'age'"):
        model.predict(**image, clinical={"agee": 3})
    options = "--mask", image["mask"], "--phase", 0, "--clinical", "age=80"
    done = cli("predict", model.folder, image["image"], "--out", tmp_path / "one.csv", *options)
    assert "gives no 'sex'" in done.stderr
    assert float(read_rows(tmp_path / "one.csv")[0]["p_benign"]) == old.probabilities["benign"]
    files = {key: image[key].read_bytes() for key in ("image", "mask")}
    for text, cause in (("age=3", "JSON object"), ('{"age": "old"}', "image 1: `age` is 'old'")):
        refused = client.post(
            "/predict/examination", files=files, data={"phase": 0, "clinical": text}
        )
        assert refused.status_code == 422 and cause in refused.json()["detail"]


def test_explanations_cover_each_image_and_variable(liver, new, tmp_path):
    lesionboard.explain_cases(liver, write_rows(tmp_path / "one.csv", new[0][:3]), tmp_path / "why")
    rows = read_rows(tmp_path / "why" / "explanations.csv")
    assert [(tmp_path / "why" / row["overlay"]).exists() for row in rows] == [True] * 3
    assert (
        "age: " in rows[0]["parts"]
        and "contrast from arterial to delayed" in rows[0]["lesion_parts"]
    )
    assert rows[0]["lesion_prediction"] == new[1][0]["lesion_prediction"]


def test_evaluate_and_recalibrate_work_on_examinations(liver, new, tmp_path):
    study, sheet = shutil.copytree(liver, tmp_path / "copy"), liver.parent / "new"
    shares = [float(row["lesion_p_malignant"]) for row in new[1][::3]]
    found = lesionboard.evaluate(study, sheet)
    assert found.per_lesion.metrics["auc"].value == pytest.approx(
        roc_auc_score([0, 1] * 12, shares)
    )
    assert found.readers["Drwho"].compared == 24
    version = lesionboard.recalibrate(study, sheet, sensitivity=0.8)
    lesionboard.export(study, tmp_path / "refitted", version=version)
    lesionboard.predict(tmp_path / "refitted", sheet, tmp_path / "again.csv")
    again = read_rows(tmp_path / "again.csv")[::3]
    assert [float(row["lesion_p_malignant"]) for row in again] != pytest.approx(shares, abs=1e-3)
    assert roc_auc_score([0, 1] * 12, [float(row["lesion_p_malignant"]) for row in again]) > 0.9
    assert "AUC by lesion" in lesionboard.promote(study, force="a drill").evidence


def test_an_edited_value_refits_the_fusion_and_no_member(liver, tmp_path):
    study = shutil.copytree(liver, tmp_path / "copy")
    sheet, manifest = study / "data/source/labels.csv", study / "outputs/bundle/bundle.json"
    before, rows = manifest.read_text(), read_rows(sheet)
    write_rows(sheet, [row | {"Age": "20"} if n < 30 else row for n, row in enumerate(rows)])
    assert "Trained 0 of 3 members" in cli("run", study).stderr
    assert manifest.read_text() != before
    assert read_rows(study / "outputs/report/case-predictions.csv")[0]["Age"] == "20"


@needs_chromium
def test_the_page_takes_an_examination_and_forgets_it_for_the_next(browser, new, client):
    rows = new[0][:3]
    with visiting(browser, client.base_url) as page:
        page.get_by_label("age", exact=True).fill(rows[0]["Age"])
        page.get_by_label("sex").select_option(rows[0]["sex"].lower())
        for row in rows:
            if row is not rows[0]:
                page.get_by_role("button", name="Add a view").click()
            drop(page, row["image"], row["mask"])
            page.get_by_label("Phase").select_option(row["phase"])
            page.get_by_label("View", exact=True).fill(row["view"])
            page.keyboard.press("Enter")
        assert saved(page)["answer"]["probabilities"]["malignant"] == pytest.approx(
            float(new[1][0]["lesion_p_malignant"]), abs=1e-4
        )
        assert page.inner_text("#prediction") == new[1][0]["lesion_prediction"]
        drop(page, new[0][3]["image"])
        assert page.locator("#views li").count() == 1
        assert page.get_by_label("age", exact=True).input_value() == ""

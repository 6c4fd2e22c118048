"""One rule decides in every interface and table, and the report says only what the run shows."""

import json
import shutil

import cv2
import numpy as np
import pytest
from builders import cli, lesion_set, read_rows, save, simulated_members, write_rows
from PIL import Image
from sklearn.metrics import confusion_matrix, recall_score

import lesionboard
from lesionboard.ensemble.records import Findings
from lesionboard.errors import DataError
from lesionboard.evaluation.significance import Difference
from lesionboard.report.claims import verdict
from lesionboard.study.outputs import Study


def findings_of(study):
    return Study(study).read("findings.json", Findings)


def test_predictions_and_their_scores_follow_a_stored_threshold(bundle, study, tmp_path):
    own, data = shutil.copytree(bundle, tmp_path / "bundle"), study.parent / "elsewhere"
    manifest = json.loads((own / "bundle.json").read_text())
    manifest["decision"] |= {"threshold": 0.03, "conformal_floor": 0.6}
    manifest["examiner"]["decision"]["threshold"] = 0.03
    (own / "bundle.json").write_text(json.dumps(manifest))
    lesionboard.predict(own, data, tmp_path / "out.csv")
    rows, truth = (
        read_rows(tmp_path / "out.csv"),
        [r["label"] for r in read_rows(data / "labels.csv")],
    )
    for row in rows:
        share = float(row["p_malignant"])
        assert (
            row["prediction"]
            == row["lesion_prediction"]
            == ("malignant" if share >= 0.03 else "benign")
        )
        assert row["most_probable"] == ("malignant" if share > 0.5 else "benign")
        assert {row["prediction"], row["most_probable"]} == set(row["prediction_set"].split("|"))
    said, likeliest = ([row[key] for row in rows] for key in ("prediction", "most_probable"))
    assert said != likeliest
    found = lesionboard.evaluate(own, data)
    assert found.confusion == confusion_matrix(truth, said).tolist()
    assert found.metrics["specificity"].value == recall_score(truth, said, pos_label="benign")
    assert found.metrics["most_probable_accuracy"].value == np.mean(np.equal(truth, likeliest))
    assert "probability of 0.030 or more" in cli("evaluate", own, data).stdout


def test_the_study_scores_what_predict_answers_and_names_the_cut_off(study, bundle, tmp_path):
    data, metrics = study.parent / "elsewhere", json.loads((study / "metrics.json").read_text())
    lesionboard.predict(bundle, data, tmp_path / "out.csv")
    said = [row["prediction"] for row in read_rows(tmp_path / "out.csv")]
    truth = [row["label"] for row in read_rows(data / "labels.csv")]
    assert metrics["external_sensitivity"] == recall_score(truth, said, pos_label="malignant")
    assert metrics["external_sensitivity_low"] < metrics["external_sensitivity"]
    assert metrics["threshold"] == lesionboard.load(bundle).manifest.decision.threshold
    named = f"probability of {metrics['threshold']:.3f} or more"
    assert named in lesionboard.models(study)[0].card
    assert named in (study / "outputs/report/report.html").read_text()
    plotted = read_rows(study / "plots/confusion.csv")
    assert np.mean([r["actual"] == r["predicted"] for r in plotted]) == metrics["oof_accuracy"]
    flow = read_rows(study / "outputs/report/tables/patient-flow.csv")
    assert (flow[0][""], flow[0]["cases"], flow[0]["patients"]) == ("all cases read", "144", "84")


def test_no_target_turns_the_rule_off(copy, source):
    found = lesionboard.run(copy, {"trust.target_sensitivity": None}).metrics()
    assert "threshold" not in found and found["oof_accuracy"] == found["oof_most_probable_accuracy"]
    row = read_rows(source / "labels.csv")[0]
    answer = lesionboard.load(copy / "outputs/bundle").predict(
        source / row["image"], mask=source / row["mask"]
    )
    assert (answer.prediction, answer.above_threshold) == (answer.most_probable, None)


def test_mirrored_and_cropped_training_pictures_are_marked_and_left_out(
    study, bundle, source, tmp_path
):
    trained = {case.image for case in Study(study).training_cases}
    rows = read_rows(source / "labels.csv")[::2]
    for row in rows:
        for key in ("image", "mask"):
            (tmp_path / row[key]).parent.mkdir(exist_ok=True)
            Image.fromarray(np.asarray(Image.open(source / row[key]))[2:, :2:-1]).save(
                tmp_path / row[key]
            )
    sheet = write_rows(tmp_path / "labels.csv", rows)
    lesionboard.predict(bundle, sheet, tmp_path / "out.csv")
    marked = [row["trained_on"] == "True" for row in read_rows(tmp_path / "out.csv")]
    assert marked == [row["image"] in trained for row in rows]
    assert lesionboard.evaluate(bundle, sheet).cases == marked.count(False) == 12


@pytest.mark.parametrize(
    ("gains", "claim"),
    [
        ([(0.01, 0.6), (0.05, 0.04), (-0.02, 0.4)], "It is not shown to beat"),
        ([(0.01, 0.6), (0.05, 0.001), (-0.02, None)], "shown to be better in 1 of 3"),
        ([(0.04, 0.001), (0.05, 0.001), (-0.1, 0.001)], "better in 2 and worse in 1 of 3"),
        ([(0.04, 0.001), (0.05, 0.01), (0.03, 0.04)], "It beats the best single member"),
    ],
)
def test_the_verdict_rests_on_every_comparison(study, gains, claim):
    findings = findings_of(study)
    for (part, assessment), (value, p) in zip(
        list(findings.assessments.items()), gains, strict=True
    ):
        gain = assessment.gain.model_copy(update={"auc": Difference(value=value, p=p)})
        findings.assessments[part] = assessment.model_copy(update={"gain": gain})
    assert claim in verdict(findings)
    assert all(part in verdict(findings) for part in ("out of fold", "test", "external"))


def outside_rows(**columns):
    x, y = simulated_members(160, 2, 3)
    classes = ("benign", "malignant", "normal")
    return [
        {"case": case, "member": member, "label": classes[y[case]]}
        | {f"p_{name}": share for name, share in zip(classes, x[case, member], strict=True)}
        | {name: value(case, member) for name, value in columns.items()}
        for case in range(160)
        for member in range(2)
    ]


def test_outside_predictions_follow_the_rule_with_three_classes(tmp_path):
    rows = outside_rows(split=lambda case, _: "test" if case >= 100 else "validation")
    sheet, out = write_rows(tmp_path / "in.csv", rows), tmp_path / "out"
    found = lesionboard.ensemble_predictions(sheet, out, settings={"combiners": ["soft"]})
    combined = read_rows(out / "combined.csv")
    for row in combined[100:]:
        rest = max(("benign", "normal"), key=lambda name: float(row[f"p_{name}"]))
        reached = float(row["p_malignant"]) >= found.threshold
        assert row["prediction"] == ("malignant" if reached else rest)
    for part, own in (("oof", combined[:100]), ("test", combined[100:])):
        expected = confusion_matrix(*([row[key] for row in own] for key in ("label", "prediction")))
        assert found.assessments[part].summary.confusion == expected.tolist()
    assert "100 cases with no patient ids" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    "fold", [lambda case, _: case % 4, lambda case, member: case // (2 - member) % 4]
)
def test_outside_folds_that_split_a_patient_are_refused(fold, tmp_path):
    rows = outside_rows(patient=lambda case, _: case // 2, fold=fold)
    with pytest.raises(DataError, match=r"patient 0 in folds 0 and 1.*leaked"):
        lesionboard.ensemble_predictions(write_rows(tmp_path / "in.csv", rows), tmp_path / "out")


def test_out_of_fold_a_case_is_scored_for_its_more_suspicious_finding(tmp_path):
    """Three malignant lesions get a larger, harmless neighbour."""
    sheet = lesion_set(tmp_path / "data", 60, views=1)
    for row in read_rows(sheet):
        image, mask = (
            np.pad(Image.open(sheet.parent / row[key]), ((0, 0), (0, 64)), mode)
            for key, mode in (("image", "edge"), ("mask", "constant"))
        )
        if row["patient"] in ("P001", "P011", "P021"):
            image[:, 64:] = 150
            cv2.ellipse(mask, (96, 32), (26, 12), 0, 0, 360, 255, -1)
        save(sheet.parent / row["image"], image)
        save(sheet.parent / row["mask"], mask)
    settings = {"members": {"shape": {"kind": "shape"}}, "split.test_fraction": 0}
    study = lesionboard.init(tmp_path / "study", sheet, settings=settings)
    found = lesionboard.run(study).assessments["oof"]
    several = [i for i, case in enumerate(Study(study).training_cases) if case.findings == 2]
    largest = [
        float(read_rows(study / "outputs/predictions.csv")[i]["p_malignant"]) for i in several
    ]
    assert len(several) == 3 and np.median(largest) < 0.5
    assert min(found.probabilities[i][1] for i in several) > 0.5
    assert "A sample of the regions" in (study / "outputs/report/report.html").read_text()

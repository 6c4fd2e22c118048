import json
import shutil
import sys

import cv2
import numpy as np
import pytest
from builders import (
    cli,
    command,
    dicom,
    disc,
    encode,
    picture,
    read_rows,
    simulated_members,
    write_rows,
)
from PIL import Image
from sklearn.metrics import roc_auc_score

import lesionboard
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.errors import DataError, ModelError
from lesionboard.inference.engine import Engine
from lesionboard.lifecycle.precision import safe_precision


def test_predict_keeps_order_averages_lesions_and_loses_no_row(bundle, source, tmp_path):
    rows = [
        row | {key: str(source / row[key]) for key in ("image", "mask")}
        for row in read_rows(source / "labels.csv")[:6]
    ]
    rows = [
        {key: row[key] for key in row if key != "label"}
        for row in (rows[i] for i in (4, 0, 2, 1, 5, 3))
    ]
    rows[4]["mask"] = ""
    failed = cli(
        "predict",
        bundle,
        write_rows(tmp_path / "in.csv", rows),
        "--out",
        tmp_path / "out.csv",
        ok=False,
    )
    assert "give a `mask`" in failed.stderr
    found = read_rows(tmp_path / "out.csv")
    assert list(found[0])[:4] == ["image", "prediction", "p_benign", "p_malignant"]
    assert [row["image"] for row in found] == [row["image"] for row in rows]
    assert [bool(row["error"]) for row in found] == [False] * 4 + [True, False]
    views = [{key: rows[index][key] for key in ("image", "mask")} for index in (1, 3)]
    joint = lesionboard.load(bundle).examine(views).probabilities["benign"]
    assert float(found[1]["lesion_p_benign"]) == pytest.approx(joint)
    assert (
        "is an input too"
        in cli(
            "predict", bundle, tmp_path / "in.csv", "--out", tmp_path / "in.csv", ok=False
        ).stderr
    )


def test_evaluate_leaves_training_patients_out_and_matches_the_pipeline(
    study, bundle, source, tmp_path
):
    found, metrics = (
        json.loads(cli("evaluate", bundle, source, "--json").stdout),
        json.loads((study / "metrics.json").read_text()),
    )
    assert (found["cases"], found["with_training_cases"]["cases"], found["positive_class"]) == (
        24,
        120,
        "malignant",
    )
    assert found["metrics"]["log_loss"]["value"] == pytest.approx(metrics["test_log_loss"])

    lesionboard.predict(bundle, study.parent / "elsewhere", tmp_path / "out.csv")
    truth = [row["label"] for row in read_rows(study.parent / "elsewhere/labels.csv")]
    shares = [float(row["p_malignant"]) for row in read_rows(tmp_path / "out.csv")]
    assert roc_auc_score(truth, shares) == pytest.approx(metrics["external_auc"])


def test_explain_writes_an_overlay_and_names_features(bundle, source, tmp_path):
    row = read_rows(source / "labels.csv")[1]
    lesionboard.explain_cases(
        bundle, source / row["image"], tmp_path, mask=source / row["mask"], map="weighted"
    )
    (found,) = read_rows(tmp_path / "explanations.csv")
    assert found["map"].count("Grad-CAM") == 2 and found["features"].startswith("shape: ")
    assert 0 <= float(found["consistency"]) <= 1
    assert Image.open(tmp_path / found["overlay"]).size == (64, 64)


def test_preview_stretches_depth_and_keeps_size(tmp_path):
    (tmp_path / "deep").write_bytes(encode(picture().astype(np.uint16) * 16))
    cli("preview", tmp_path / "deep", "--out", tmp_path / "out.png")
    assert np.array_equal(Image.open(tmp_path / "out.png"), picture())


def test_blank_images_and_noise_are_flagged_and_its_own_are_not(study, bundle):
    model, mask = lesionboard.load(bundle), encode(disc((64, 64)))
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    assert all(
        model.predict(encode(pixels), mask=mask).out_of_distribution
        for pixels in (noise, 0 * noise)
    )
    assert json.loads((study / "metrics.json").read_text())["test_out_of_distribution"] < 0.1


def test_reduced_precision_is_kept_only_if_it_moves_nothing(bundle, source):
    class Rough(Engine):
        error = 0.0

        def run(self, *arguments):
            return super().run(*arguments) * (1 + self.error)

    model = lesionboard.load(bundle)
    rows = read_rows(source / "labels.csv")[:8]
    scans = [
        read_scan(open_stack(source / row["image"]), masks=[source / row["mask"]]) for row in rows
    ]
    rough = Rough(model.engine.blobs)
    for scan in scans:  # compile in float32, whatever this machine has
        model.classify(type(model.inputs(scan))(scan, rough))
    rough.precision = "bfloat16"
    assert safe_precision(model, rough, scans) == "bfloat16"
    rough.error = 0.5
    assert safe_precision(model, rough, scans) == "float32"


def test_a_damaged_or_newer_bundle_is_named(bundle, tmp_path):
    own = shutil.copytree(bundle, tmp_path / "bundle")
    next(own.glob("blobs/*.onnx")).write_text("damaged")
    with pytest.raises(ModelError, match="missing or damaged"):
        lesionboard.load(own).warm_up()
    (own / "bundle.json").write_text('{"format": 99}')
    with pytest.raises(ModelError, match="upgrade Lesionboard"):
        lesionboard.load(own)


def outside_rows(classes=("<b>x</b>", "$y$", "=肝")):
    x, y = simulated_members(150, 3, 3)
    return [
        {
            "case": case,
            "member": f"net {member}",
            "label": classes[y[case]],
            "patient": case // 2,
            "split": "test" if case > 100 else "validation",
        }
        | {f"p_{name}": share for name, share in zip(classes, x[case, member], strict=True)}
        for case in range(150)
        for member in range(3)
    ]


def test_ensemble_needs_no_torch_and_keeps_users_text_as_text(tmp_path):
    script = (
        "import sys, lesionboard; lesionboard.ensemble_predictions(*sys.argv[1:]);"
        "print('torch' in sys.modules)"
    )
    sheet = write_rows(tmp_path / "predictions.csv", outside_rows())
    assert command(sys.executable, "-c", script, sheet, tmp_path / "out").stdout == "False\n"
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>x</b>" not in page and "&lt;b&gt;x" in page
    assert "http" not in page.replace("http-equiv", "").split("base64")[0]
    assert "Left out of the score (test): 1 case(s)" in page  # patient 50 is on both sides
    assert len(read_rows(tmp_path / "out/tables/ensembles.csv")) == 4 * 2 + 2
    assert {row["label"] for row in read_rows(tmp_path / "out/combined.csv")} == {
        "<b>x</b>",
        "$y$",
        "'=肝",
    }
    assert (tmp_path / "out/figures/roc.svg").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"p_a": 5}, "row 3.*sum to 1"),
        ({"label": "d"}, "has no p_ column"),
        ({"member": "net 0"}, "already has a row"),
        ({"case": "other"}, "net 0 lacks 1 case"),
        ({"patient": "other"}, "another `patient`"),
        ({"split": "train"}, "validation or test"),
    ],
)
def test_bad_predictions_are_named(change, cause, tmp_path):
    rows = outside_rows("abc")
    rows[1] |= change
    with pytest.raises(DataError, match=cause):
        lesionboard.ensemble_predictions(write_rows(tmp_path / "in.csv", rows), tmp_path / "out")


def sheet_of_lesions(folder, names, ids):
    """Two images a woman, with `ids` in their DICOM headers alone."""
    rows = []
    for row, (name, patient) in enumerate(zip(names, ids, strict=True)):
        (folder / f"{row}.dcm").write_bytes(dicom(picture(row, (64, 64)), PatientID=patient))
        (folder / f"{row}.png").write_bytes(encode(disc((64, 64), (30, 30), 8 + row)))
        label = ("benign", "malignant")[row // 2 % 2]
        rows.append({"image": f"{row}.dcm", "mask": f"{row}.png", "lesion": name, "label": label})
    return write_rows(folder / "sheet.csv", rows)


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["LEFT"] * 4, ["a", "a", "b", "b"]),
        (["1"] * 12, [f"p{row // 2}" for row in range(12)]),
        ([f"mass {row // 2}" for row in range(12)], [f"p{row}" for row in range(12)]),
    ],
)
def test_a_lesions_answer_is_of_one_woman(bundle, tmp_path, names, ids):
    lesionboard.predict(bundle, sheet_of_lesions(tmp_path, names, ids), tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out.csv")
    model = lesionboard.load(bundle)
    for index, row in enumerate(rows):
        pair = (index, index ^ 1)
        views = [{"image": tmp_path / f"{n}.dcm", "mask": tmp_path / f"{n}.png"} for n in pair]
        joint = model.examine(views).probabilities["benign"]
        assert float(row["lesion_p_benign"]) == pytest.approx(joint)


def test_sides_with_no_patient_are_never_averaged(bundle, tmp_path):
    sheet = sheet_of_lesions(tmp_path, ["LEFT", "LEFT", "Right 1", "Right 1"] * 3, [""] * 12)
    with pytest.raises(DataError, match="add a `patient` column"):
        lesionboard.predict(bundle, sheet, tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out.csv")
    assert all(row["p_benign"] and not row["lesion_p_benign"] for row in rows)
    with pytest.raises(DataError, match="add a `patient` column"):
        lesionboard.evaluate(bundle, sheet)


def test_an_unfamiliar_scanner_is_not_the_wrong_kind_of_image(bundle, source):
    model, rows = lesionboard.load(bundle), read_rows(source / "labels.csv")[:20]
    answers = []
    for row in rows:
        pixels = cv2.GaussianBlur(np.asarray(Image.open(source / row["image"])), (0, 0), 0.55)
        answers.append(model.predict(encode(pixels), mask=source / row["mask"]))
    assert np.mean([answer.unfamiliar_scanner for answer in answers]) > 0.5
    assert np.mean([answer.out_of_distribution for answer in answers]) <= 0.05

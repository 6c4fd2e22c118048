"""Studies with a finder, on simulated lesions, through each interface."""

import json
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas
import pytest
from builders import (
    TINY,
    cli,
    files_of,
    healthy,
    read_rows,
    runs_of,
    save,
    server,
    write_rows,
)
from PIL import Image
from sklearn.metrics import f1_score, roc_auc_score

import lesionboard
from lesionboard.errors import DataError, ModelError
from lesionboard.inference.engine import Engine, native_precision
from lesionboard.inference.sources.base import Inputs
from lesionboard.lifecycle.teaching import teachers_answers
from lesionboard.members.kinds import create_member
from lesionboard.members.training import Training
from lesionboard.study.outputs import Study


def pixels(path):
    return np.array(Image.open(path))


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_scores_from_the_image_alone_recompute_from_the_written_masks(
    outlined, elsewhere, tmp_path
):
    rows = read_rows(elsewhere)
    bare = write_rows(
        tmp_path / "bare.csv", [{"image": elsewhere.parent / r["image"]} for r in rows]
    )
    cli("predict", outlined, bare, "--out", tmp_path / "out.csv", "--masks", tmp_path / "found")
    answers, stored = read_rows(tmp_path / "out.csv"), metrics(outlined)
    dices = [
        f1_score(
            pixels(elsewhere.parent / row["mask"]).ravel() > 0,
            pixels(tmp_path / answer["found_mask"]).ravel() > 0,
        )
        if answer["found_mask"]
        else 0
        for row, answer in zip(rows, answers, strict=True)
    ]
    assert np.mean(dices) == pytest.approx(stored["external_dice"], abs=0.02)
    assert stored["external_dice"] > 0.6
    malignant = [row["label"] == "malignant" for row in rows]
    auc = roc_auc_score(malignant, [float(answer["p_malignant"]) for answer in answers])
    assert auc == pytest.approx(stored["alone_external_auc"])
    assert {float(answer["threshold"]) for answer in answers} == {stored["alone_threshold"]}
    assert stored["alone_threshold"] != stored["given_threshold"] == stored["threshold"]


def test_members_share_a_sources_pass_over_the_marks(outlined):
    study = Study(outlined)
    plan = study.plan
    job = study.job(plan.cases, plan.classes, plan.seed)
    training = Training.of(job, plan.regions, plan.finder, plan.refit)
    members = plan.members | {
        "forest": plan.members["frozen"].model_copy(update={"head": "forest"}),
        "fused": create_member({"kind": "fusion", "of": ["frozen", "shape"]}),
    }
    passes = {
        name: {task.key for task in training.tasks_of(members, name).found.passes}
        for name in members
    }
    assert passes["forest"] == passes["frozen"] != passes["shape"]
    assert passes["fused"] == passes["frozen"] | passes["shape"]


def test_stored_passes_give_the_answers_of_a_fresh_one(outlined):
    study = Study(outlined)
    plan, trained, engine = study.plan, study.trained, Engine(study.work.blobs, native_precision())
    for fold in study.job(plan.cases, plan.classes, plan.seed).folds:
        case, scan = int(fold.held[-1]), study.work.load_alone(fold.held_cases[-1])
        inputs = Inputs(trained.marked.marks[case][0].on(scan), engine)
        for member in trained.members.values():
            stored = member.alone.probabilities(study.work.blobs)[case]
            fresh = member.predictor.replicas[fold.number].predict(inputs)
            assert stored == pytest.approx(fresh, abs=1e-3)


def test_evaluate_gives_both_ways_as_the_study_did(outlined, elsewhere):
    found, stored = lesionboard.evaluate(outlined, elsewhere), metrics(outlined)
    assert (found.way, found.other_way.way) == ("given", "alone")
    assert found.metrics["auc"].value == pytest.approx(stored["external_auc"])
    assert found.other_way.metrics["auc"].value == pytest.approx(stored["alone_external_auc"])
    assert found.finder.dice == pytest.approx(stored["external_dice"])
    bare = lesionboard.evaluate(outlined, elsewhere, columns={"mask": "none"})
    assert (bare.way, bare.other_way, bare.finder) == ("alone", None, None)
    assert bare.metrics == found.other_way.metrics


def test_the_report_card_and_runs_give_both_ways(outlined):
    page = (outlined / "outputs/report/report.html").read_text()
    card = lesionboard.models(outlined)[0].card
    for text in (page, card):
        assert "from the image alone" in text and "Dice" in text
    assert len(read_rows(outlined / "outputs/report/tables/both-ways.csv")) == 6
    logged = {name for run in runs_of(outlined) for name in run.data.metrics}
    assert {"alone_oof_auc", "given_oof_auc", "oof_dice", "oof_false_marks"} <= logged


def test_a_mask_a_box_or_a_click_is_followed(model, lesion):
    image, mask = lesion
    given, alone = model.predict(image, mask=mask), model.predict(image, spacing=(0.5, 0.5))
    assert (given.region, given.confidence, given.size_mm) == ("given", None, None)
    assert (alone.region, alone.note) == ("found", None) and alone.confidence >= 0.5
    assert alone.size_mm == pytest.approx(max(given.box[2:]) / 2, abs=3)

    x, y, width, height = given.box
    boxed, clicked = (
        model.predict(image, box=given.box),
        model.predict(image, click=(x + width // 2, y + height // 2)),
    )
    assert (boxed.region, boxed.box, clicked.region) == ("given", given.box, "found")
    assert all(x <= a < x + width and y <= b < y + height for a, b in boxed.outline)
    assert clicked.box == pytest.approx(given.box, abs=6)
    with pytest.raises(DataError, match="outside the image"):
        model.predict(image, click=(64, 3))


def test_a_model_with_no_normal_class_says_when_it_finds_nothing(model, tmp_path):
    notes = [model.predict(save(tmp_path / "n.png", healthy(seed))).note for seed in range(10)]
    assert any(notes)
    answer = model.predict(save(tmp_path / "blank.png", np.zeros((64, 64), np.uint8)))
    assert (answer.region, answer.outline, answer.box, answer.findings) == ("none", None, None, [])
    assert "No convincing lesion" in answer.note and answer.prediction in model.classes


def test_normal_images_teach_the_finder_and_all_cases_are_kept(with_normals, lesion, tmp_path):
    study, stored, model = (
        Study(with_normals),
        metrics(with_normals),
        lesionboard.load(with_normals),
    )
    assert len(study.plan.cases) == sum(place >= 0 for place in study.placed.places)
    assert study.plan.regions == "mask"
    assert stored["oof_accuracy"] == stored["alone_oof_accuracy"]
    assert stored["oof_dice"] > 0.5 and stored["oof_false_marks"] < 0.5
    answers = [model.predict(save(tmp_path / "n.png", healthy(seed))) for seed in range(10)]
    assert {answer.most_probable for answer in answers if answer.region == "none"} == {"normal"}
    lesions = [model.predict(image) for image in sorted(lesion[0].parent.iterdir())]
    shares = [answer.probabilities["normal"] for answer in answers + lesions]
    assert roc_auc_score([1] * len(answers) + [0] * len(lesions), shares) > 0.8
    assert not any(answer.note for answer in answers)
    assert model.predict(lesion[0]).region == "found"
    # A region alone does not make a healthy image a lesion.
    best = max(range(10), key=lambda seed: answers[seed].probabilities["normal"])
    marked = model.predict(save(tmp_path / "n.png", healthy(best)), mask=lesion[1])
    assert marked.most_probable == "normal"
    lesionboard.explain_cases(model, tmp_path / "n.png", tmp_path / "explained")
    assert read_rows(tmp_path / "explained/explanations.csv")[0]["region"] == "none"


def test_the_finder_chooses_a_volumes_frame(with_normals, lesion, tmp_path):
    frames = [healthy(seed) for seed in range(7)]
    frames[5] = pixels(lesion[0])
    Image.fromarray(frames[0]).save(
        tmp_path / "loop.tiff", save_all=True, append_images=list(map(Image.fromarray, frames[1:]))
    )
    lesionboard.predict(with_normals, tmp_path / "loop.tiff", tmp_path / "out.csv")
    row = read_rows(tmp_path / "out.csv")[0]
    assert (row["frame"], row["region"]) == ("5", "found")
    with pytest.raises(DataError, match="give `frame`"):  # a flat mask must not get a guessed one
        lesionboard.load(with_normals).predict(tmp_path / "loop.tiff", mask=lesion[1])


@pytest.mark.slow
def test_a_held_out_mask_changes_nothing_from_the_image_alone(outlined, two_nodes, tmp_path):
    """The second run is on Ray, whose nodes cannot read the study, so it checks that too."""
    before, copy = Study(outlined), shutil.copytree(outlined, tmp_path / "copy")
    places = np.array(before.placed.places)
    fold = np.flatnonzero(places[before.plan.cases] == 0)
    source = shutil.copytree(outlined.parent / "source", tmp_path / "source")
    for index in np.flatnonzero(places <= 0):  # the first fold and the test set
        path = source / "masks" / before.cases.internal[index].image.partition("/")[2]
        save(path, np.roll(pixels(path), 9, axis=1))
    settings = "--set", f"data.train.source={source / 'labels.csv'}", "--set", "executor=ray"
    cli("run", copy, *settings, **two_nodes[1])
    after = Study(copy)
    assert all(before.trained.marked.marks[i] == after.trained.marked.marks[i] for i in fold)
    for way, same in (("alone", True), ("given", False)):
        shares = [study.pool(way).probabilities[fold] for study in (before, after)]
        assert np.allclose(*shares, atol=1e-6) == same

    try:
        evidence = lesionboard.promote(copy).evidence
    except lesionboard.errors.ModelError as refusal:
        evidence = str(refusal)
    assert "with the expert's region, AUC" in evidence and "from the image alone, AUC" in evidence


def test_the_service_and_the_pyfunc_take_an_image_alone(outlined, model, lesion):
    expected, files = model.predict(lesion[0]), {"image": lesion[0].read_bytes()}
    with server("lesionboard", "serve", outlined) as client:
        assert client.get("/model").json()["needs"] == "none"
        answer = client.post("/predict", files=files).json()
        clicked = client.post("/predict", files=files, data={"click": "900,2"})
        explained = client.post("/explain", files=files)
    assert answer["probabilities"] == pytest.approx(expected.probabilities)
    assert (answer["region"], answer["outline"]) == ("found", list(map(list, expected.outline)))
    assert clicked.status_code == 422
    assert json.loads(explained.headers["X-Explanation"])["region"] == "found"

    pyfunc = mlflow.pyfunc.load_model(lesionboard.models(outlined)[0].source)
    row = pyfunc.predict(pandas.DataFrame([files])).iloc[0]
    assert (row["region"], json.loads(row["outline"])) == ("found", answer["outline"])


def test_recalibration_without_regions_refits_only_that_way(outlined, elsewhere, tmp_path):
    copy = shutil.copytree(outlined, tmp_path / "copy")
    version = lesionboard.recalibrate(copy, elsewhere, columns={"mask": "none"})
    lesionboard.export(copy, tmp_path / "new", version=version)
    old, new = (lesionboard.load(each).manifest for each in (outlined, tmp_path / "new"))
    assert new.decision == old.decision
    assert new.alone.decision.calibration != old.alone.decision.calibration


def test_a_student_is_a_challenger_that_is_scored_on_what_neither_saw(
    outlined, elsewhere, tmp_path
):
    study = shutil.copytree(outlined, tmp_path / "study")
    before = files_of(study / "outputs")
    found = json.loads(cli("distil", study, "--backbone", TINY, "--json").stdout)
    assert files_of(study / "outputs") == before
    assert [version.aliases for version in lesionboard.models(study)] == [
        ["champion"],
        ["challenger"],
    ]
    lesionboard.export(study, tmp_path / "student", version=found["version"])
    assert "Distils version 1" in (tmp_path / "student/card.md").read_text()
    assert len(found["gaps"]) == 4 and not any("fold" in gap["cases"] for gap in found["gaps"])

    student, rows = lesionboard.load(tmp_path / "student"), read_rows(elsewhere)
    answers = [student.predict(elsewhere.parent / row["image"]) for row in rows]
    assert {name for answer in answers for name in answer.members} == {"student", "maps"}
    given = student.predict(**{key: elsewhere.parent / rows[0][key] for key in ("image", "mask")})
    assert set(given.members) == {"student", "maps", "shape"}
    auc = roc_auc_score([r["label"] for r in rows], [a.probabilities["malignant"] for a in answers])
    assert found["gaps"][-1]["student"] == pytest.approx(auc) and auc > 0.7
    assert found["gaps"][-1]["teacher"] == pytest.approx(metrics(study)["alone_external_auc"])
    with pytest.raises(ModelError, match="student of version 1"):
        lesionboard.reproduce(study, tmp_path / "again", version=2)


def test_no_folds_teacher_has_seen_that_fold(outlined, monkeypatch):
    monkeypatch.chdir(outlined)
    study = Study(Path())
    teacher, pool = lesionboard.load(study.bundle), study.pool()
    answers = teachers_answers(study, teacher)
    order = [pool.names.index(member.name) for member in teacher.manifest.members]
    out_of_fold = teacher.engine.step(teacher.manifest.combiner)(
        pool.probabilities[:, order].reshape(len(pool.probabilities), -1)
    )
    folds = np.array(study.placed.places)[study.plan.cases]
    own = [answers[case.key][fold] for case, fold in zip(study.training_cases, folds, strict=True)]
    assert np.allclose(own, out_of_fold, atol=0.03)  # the bundle's precision may be another


@pytest.mark.slow
def test_a_student_keeps_the_normal_class(with_normals, elsewhere, tmp_path):
    study = shutil.copytree(with_normals, tmp_path / "study")
    lesionboard.export(
        study, tmp_path / "student", version=lesionboard.distil(study, backbone=TINY).version
    )
    student = lesionboard.load(tmp_path / "student")
    normal = [save(tmp_path / f"{seed}.png", healthy(seed)) for seed in range(15)]
    lesions = sorted(elsewhere.parent.glob("images/*.png"))[:15]
    shares = [student.predict(image).probabilities["normal"] for image in normal + lesions]
    assert roc_auc_score([1] * 15 + [0] * 15, shares) > 0.8  # chance gives 0.5, give or take 0.11

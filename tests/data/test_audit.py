import json

import cv2
import numpy as np
from builders import (
    SHARED,
    cli,
    dicom,
    lesion_set,
    needs_shared,
    picture,
    read_rows,
    save,
    write_rows,
)

import lesionboard


def test_copies_leaks_blanks_shortcuts_and_bad_files(tmp_path):
    rows = []
    for number in range(40):
        label = "ab"[number % 2]
        save(tmp_path / f"{number}.png", picture(number, (96, 128 + 8 * (number % 2))))
        rows.append(
            {
                "image": f"{number}.png",
                "label": label,
                "patient": number,
                "split": "train",
                "scanner": label,
                "age": number // 2,
            }
        )
    save(tmp_path / "copy.jpg", cv2.resize(picture(0, (96, 128)), (80, 60)))
    save(tmp_path / "blank.png", np.zeros((96, 128), np.uint8))
    (tmp_path / "broken.png").write_text("no picture")
    rows += [
        rows[1] | {"image": name, "split": "test"}
        for name in ("copy.jpg", "blank.png", "broken.png")
    ]
    found = json.loads(cli("audit", write_rows(tmp_path / "labels.csv", rows), "--json").stdout)

    assert (found["cases"], found["patients"], found["classes"]) == (42, 40, {"a": 20, "b": 22})
    assert found["duplicate_groups"] == [["0.png", "copy.jpg"]]
    images = {problem["kind"]: problem["images"] for problem in found["problems"]}
    assert images["conflicting_labels"] == ["0.png", "copy.jpg"]
    assert (images["blank"], images["unusable"]) == (["blank.png"], ["broken.png"])
    assert [p["images"] for p in found["problems"] if p["kind"] == "leak"] == [
        ["copy.jpg"],
        ["copy.jpg", "blank.png"],
    ]
    shortcuts = [
        p["message"].split(" alone")[0] for p in found["problems"] if p["kind"] == "shortcut"
    ]
    assert shortcuts == ["Image size", "Column 'scanner'"]


def test_a_drifting_sequence_is_not_chained_into_one_group(tmp_path):
    keys = [picture(seed, (64, 64)).astype(float) for seed in range(8)]
    for step in range(70):
        share = step % 10 / 10
        save(
            tmp_path / "a" / f"{step}.png",
            ((1 - share) * keys[step // 10] + share * keys[step // 10 + 1]).astype(np.uint8),
        )
    found = lesionboard.audit(tmp_path)
    assert max(map(len, found.duplicate_groups), default=0) <= 10
    assert "no_patient_ids" in [problem.kind for problem in found.problems]


@needs_shared
def test_the_traps_in_the_real_sets():
    groups = lesionboard.audit(SHARED / "data/us-bus-uclm").duplicate_groups
    assert ["images/CHCO_000.jpg", "images/CHVI_005.jpg"] in groups
    (leak,) = [
        p for p in lesionboard.audit(SHARED / "data/us-breastmnist").problems if p.kind == "leak"
    ]
    assert 45 <= len(leak.images) <= 60


def shortcuts_of(data):
    problems = lesionboard.audit(data).problems
    return [p.message.split(" alone")[0] for p in problems if p.kind == "shortcut"]


def test_only_what_a_model_can_see_is_a_shortcut(tmp_path):
    visible = ["site", "Scanner model", "ManufacturerModelName", "calipers", "Data set", "probe"]
    unseen = ["BI-RADS", "Margin", "Diagnosis", "biopsy site", "tumour_size", "age", "Verification"]
    rows = []
    for number in range(40):
        label, width = "ab"[number % 2], 64 + 8 * (number % 2)
        save(tmp_path / f"{number}.png", picture(number, (48, width)))
        rows.append(
            {"image": f"{number}.png", "label": label, "frame_size": f"{width}x48"}
            | dict.fromkeys(visible + unseen, label)
        )
    assert shortcuts_of(write_rows(tmp_path / "labels.csv", rows)) == [
        "Image size",
        *(f"Column {name!r}" for name in visible),
    ]


@needs_shared
def test_the_shortcuts_in_the_real_sets():
    assert shortcuts_of(next(SHARED.glob("data/us-breast-lesions/*.xlsx"))) == []
    assert shortcuts_of(SHARED / "data/us-liver/masses.csv") == ["Image size"]


def test_images_without_ids_are_not_called_patients(tmp_path):
    for number in range(2):
        save(tmp_path / f"{number}.png", picture(number))
    (tmp_path / "copy.dcm").write_bytes(dicom(picture(0), PatientID="known"))
    rows = [
        {"image": image, "label": "a", "split": side, "lesion": lesion}
        for image, side, lesion in [
            ("0.png", "train", ""),
            ("0.png", "test", ""),
            ("1.png", "train", "x"),
            ("1.png", "test", "x"),
            ("copy.dcm", "train", ""),
        ]
    ]
    found = lesionboard.audit(write_rows(tmp_path / "labels.csv", rows))
    assert (found.patients, found.patients_by_class) == (1, {"a": 1})
    assert [p.kind for p in found.problems if "patient" in p.message] == ["no_patient_ids"]
    assert any("share a lesion" in problem.message for problem in found.problems)


def test_a_lesion_with_two_labels_is_named(tmp_path):
    rows = read_rows(lesion_set(tmp_path, 4))
    rows[1]["label"] = "malignant"
    problems = lesionboard.audit(write_rows(tmp_path / "labels.csv", rows)).problems
    assert [p.images for p in problems if p.kind == "mixed_lesion"] == [
        [r["image"] for r in rows[:2]]
    ]


def test_copies_of_an_image_with_several_findings_need_only_share_a_label(tmp_path):
    def conflicts(*copys_labels):
        box = {"y": 5, "width": 20, "height": 20}
        listed = [("a.png", "benign"), ("a.png", "malignant")]
        listed += [("copy.png", label) for label in copys_labels]
        rows = [
            {"image": n, "label": label, "x": 9 * i} | box for i, (n, label) in enumerate(listed)
        ]
        found = lesionboard.audit(write_rows(tmp_path / "labels.csv", rows))
        return "conflicting_labels" in {problem.kind for problem in found.problems}

    for name in ("a.png", "copy.png"):
        save(tmp_path / name, picture(0, (96, 128)))
    assert not conflicts("benign", "malignant") and not conflicts("benign")
    assert conflicts("cyst")
    twice = [{"image": "a.png", "label": label} for label in ("benign", "malignant")]
    found = lesionboard.audit(write_rows(tmp_path / "labels.csv", twice))
    assert "conflicting_labels" in {problem.kind for problem in found.problems}

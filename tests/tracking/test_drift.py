"""Drift, on simulated cases."""

import json

import numpy as np
import pytest
from builders import cli, lesion_set, read_rows, runs_of, save, server, write_rows
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

import lesionboard
from lesionboard.errors import DataError
from lesionboard.inference.drift import DriftTest, _compare


@pytest.fixture(scope="module")
def alike(tmp_path_factory):
    return lesion_set(tmp_path_factory.mktemp("alike"), 24, views=1, first=700)


@pytest.fixture(scope="module")
def other_scanner(tmp_path_factory):
    sheet = lesion_set(tmp_path_factory.mktemp("other"), 24, views=1, first=700)
    for path in (sheet.parent / "images").iterdir():
        save(path, (255 * (np.array(Image.open(path)) / 255) ** 2).astype(np.uint8))
    return sheet


@pytest.mark.parametrize("images_a_patient", [1, 10])
def test_false_alarms_keep_their_rate_though_patients_have_many_images(images_a_patient):
    random = np.random.default_rng(0)

    def cases(count):
        patients = np.arange(count) // images_a_patient
        return random.normal(size=(count, 6))[patients] + 0.3 * random.normal(
            size=(count, 6)
        ), patients

    test = DriftTest.__new__(DriftTest)
    training, test._patients = cases(600)
    draws = test._draws(50)
    same, moved = (
        [_compare(training, cases(50)[0] + shift, test._patients, draws)[0] for _ in range(100)]
        for shift in (0, 1.5)
    )
    assert np.mean(np.array(same) <= 0.05) <= 0.12 and 0.3 < np.median(same) < 0.7
    assert np.mean(np.array(moved) <= 0.0025) >= 0.9


def test_another_scanner_drifts_and_is_logged(copy, alike, other_scanner):
    assert not lesionboard.drift(copy / "outputs/bundle", alike).drifted
    found = json.loads(cli("drift", copy, other_scanner, "--json").stdout)
    assert (
        found["drifted"] and "appearance" in found["moved"] and "region_size" not in found["moved"]
    )
    (run,) = [run for run in runs_of(copy) if run.data.tags["kind"] == "drift"]
    assert (run.data.metrics["drifted"], run.data.tags["version"]) == (1, "1")


def test_one_class_alone_moves_the_mix_and_too_few_are_refused(bundle, source):
    rows = [row for row in read_rows(source / "labels.csv") if row["label"] == "malignant"]
    rows = [{key: source / row[key] for key in ("image", "mask")} for row in rows]
    sheet = source.parent / "one-class.csv"
    assert "class_mix" in lesionboard.drift(bundle, write_rows(sheet, rows)).moved
    with pytest.raises(DataError, match="at least 20 cases"):
        lesionboard.drift(bundle, write_rows(sheet, rows[:19]))


def test_the_service_gives_the_same_of_its_recent_requests(bundle, other_scanner):
    expected = lesionboard.drift(bundle, other_scanner)
    with server("lesionboard", "serve", bundle) as client:
        assert "lesionboard_drifted" not in client.get("/metrics").text
        for row in read_rows(other_scanner):
            files = {
                key: (other_scanner.parent / row[key]).read_bytes() for key in ("image", "mask")
            }
            client.post("/predict", files=files)
        families = {
            f.name: f.samples for f in text_string_to_metric_families(client.get("/metrics").text)
        }
    assert families["lesionboard_drifted"][0].value == 1
    served = {sample.labels["aspect"]: sample.value for sample in families["lesionboard_drift_p"]}
    assert served == pytest.approx({name: aspect.p for name, aspect in expected.aspects.items()})
    assert [s.value for s in families["lesionboard_score"] if s.name.endswith("_count")] == [24, 24]

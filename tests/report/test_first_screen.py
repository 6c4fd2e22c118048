"""What the report says to cite, the limits that it works out, and its layout in Chromium."""

import re
import shutil

import numpy as np
import pytest
from browser import PHONE, needs_chromium, visiting
from builders import command, read_rows, simulated_members, write_rows
from PIL import Image
from sklearn.metrics import roc_auc_score

import lesionboard
from lesionboard.ensemble.records import Findings
from lesionboard.evaluation.estimate import Estimate
from lesionboard.report import pictures
from lesionboard.report.headline import cited
from lesionboard.report.limits import limits
from lesionboard.study.outputs import Study

A4_TEXT_WIDTH = 703  # pixels
WIDEST = (
    "Math.max(...[...document.querySelectorAll('%s')].map((e) => e.getBoundingClientRect().right))"
)


def combined(out, classes, cases=400, tested=200, change=lambda x, labels: x):
    """The report on two simulated members. `change` alters their answers for the test cases."""
    x, labels = simulated_members(cases, 2, classes, signal=2.5)
    x[:tested] = change(x[:tested], labels[:tested])
    names = ["benign", "malignant"] if classes == 2 else [f"finding {n}" for n in range(classes)]
    rows = [
        {"case": f"c{case}", "member": f"m{member}", "label": names[label], "patient": case}
        | {"split": "test" if case < tested else "validation"}
        | {
            f"p_{name}": p / x[case, member].sum()
            for name, p in zip(names, x[case, member], strict=True)
        }
        for case, label in enumerate(labels)
        for member in range(2)
    ]
    sheet = write_rows(out.with_suffix(".csv"), rows)
    return lesionboard.ensemble_predictions(sheet, out, settings={"combiners": ["soft"]})


def said(findings):
    return " ".join(limits(findings, None, simulated=False))


@pytest.fixture(scope="module")
def twenty(tmp_path_factory):
    combined(out := tmp_path_factory.mktemp("twenty") / "out", 20, cases=700, tested=250)
    return out / "report.html"


@pytest.fixture
def report(request, study, twenty):
    return twenty if request.param == 20 else study / "outputs/report/report.html"


def test_a_sound_run_cites_its_test_set_and_has_one_limit(tmp_path):
    found = combined(tmp_path / "out", 2)
    rows = [row for row in read_rows(tmp_path / "out/combined.csv") if row["split"] == "test"]
    auc = roc_auc_score([r["label"] for r in rows], [float(r["p_malignant"]) for r in rows])
    assert (cited(found).part, cited(found).estimate.value) == ("test", pytest.approx(auc))
    (only,) = limits(found, None, simulated=False)
    assert "No external set" in only

    whole = found.assessments["test"].summary
    weak = whole.model_copy(update={"metrics": {"auc": Estimate(value=0.6, low=0.5, high=0.7)}})
    unsure = whole.model_copy(update={"metrics": {"auc": Estimate(value=0.5, low=0.1, high=1)}})
    whole.subgroups["scanner"] = {"old": weak, "rare": unsure, "new": whole.model_copy()}
    assert "Where scanner is old, the AUC is 0.600" in said(found)
    found.assessments["oof"].summary.auc_within["image size"] = Estimate(value=0.7)
    assert "The image size alone predicts the class" in said(found)


def test_a_shift_in_the_test_set_is_named(tmp_path):
    found = said(combined(tmp_path / "out", 2, change=lambda x, _: x * [200, 1]))
    assert "malignant are too low" in found and "short of its aim of 90%" in found


def test_a_tiny_test_set_is_not_cited(tmp_path):
    found = combined(tmp_path / "out", 2, cases=50, tested=12)
    assert cited(found).part == "oof" and "too few" in cited(found).why
    assert "There are only" in said(found)


def test_every_mistake_of_every_set_is_listed(study):
    folder = study / "outputs/report"
    cases = read_rows(folder / "case-predictions.csv")
    wrong = [case["image"] for case in cases if case["prediction"] not in ("", case["label"])]
    assert wrong and sorted(wrong) == sorted(
        r["case"] for r in read_rows(folder / "tables/mistakes.csv")
    )
    page = (folder / "report.html").read_text()
    assert all(f"{name}: <b>" in page for name in wrong)
    assert cited(Study(study).read("findings.json", Findings)).part == "external"
    tags = lesionboard.models(study)[0].tags
    assert tags["data_hash"] in page and tags["bundle"] in page
    for kind in ("Table", "Figure"):
        numbers = list(map(int, re.findall(rf"<b>{kind} (\d+)\.</b>", page)))
        assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) > 5


def test_pictures_past_the_limit_lie_beside_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_EMBEDDED", 3)
    grey = lambda case: Image.new("L", (8, 8), 10 * case)  # noqa: E731
    addresses = pictures.addresses([[1, 2, 3, 4], [7]], grey, tmp_path)
    assert [case for case, own in addresses.items() if own.startswith("data:")] == [1, 7, 2]
    assert np.mean(Image.open(tmp_path / addresses[4])) == pytest.approx(40, abs=1)


@needs_chromium
@pytest.mark.parametrize("report", [2, 20], indirect=True)
def test_it_fits_a_screen_a_phone_and_a4(browser, report, tmp_path):
    with visiting(browser, report.as_uri(), viewport={"width": 1366, "height": 768}) as page:
        summary = page.locator("#summary")
        assert "ROC" in summary.inner_text() and "The score to cite" in summary.inner_text()
        assert summary.bounding_box()["y"] + summary.bounding_box()["height"] <= 768
        assert page.locator("nav a").count() == page.locator("h2[id]").count() > 5
        for case in page.locator(".mistakes .case").all()[:1]:
            small = case.locator("img").bounding_box()["width"]
            case.locator("summary").press("Enter")
            assert case.locator("img").bounding_box()["width"] > 3 * small

        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        page.emulate_media(media="print")
        assert page.evaluate(WIDEST % "td, img") <= A4_TEXT_WIDTH + 1
        captions = page.locator("figcaption b").all_inner_texts()
        page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    if shutil.which("pdftotext"):
        printed = command("pdftotext", tmp_path / "report.pdf", "-").stdout
        assert all(caption in printed for caption in captions) and printed.count("Holm") >= 3
        assert "Limits of this run" in printed.partition("\f")[0]
    with visiting(browser, report.as_uri(), **PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        scales = page.locator(".panels img").evaluate_all(
            "(all) => all.map((e) => e.width / e.naturalWidth)"
        )
        assert min(scales) > 0.95

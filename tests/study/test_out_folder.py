"""`ensemble --out` replaces only what it wrote."""

import pytest
from builders import files_of

import lesionboard
from lesionboard.errors import ParamsError
from lesionboard.lifecycle.out_folder import RECORD, check_out_folder, filling


@pytest.mark.parametrize(
    "name",
    [
        *("report.html", "metrics.json", "findings.json", "combined.csv", "mlflow.db"),
        *("tables/results.csv", "figures/roc.svg", "tables"),
    ],
)
def test_anothers_file_is_found_before_the_work(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ParamsError, match=f"{name}.*another folder"):
        lesionboard.ensemble_predictions(tmp_path / "never read.csv", tmp_path)
    assert list(files_of(tmp_path).values()) == [b"mine"]


def test_its_own_files_are_replaced_until_somebody_edits_them(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for table in ("first", "second"):
        with filling(tmp_path) as scratch:
            (scratch / "tables").mkdir()
            (scratch / f"tables/{table}.csv").write_text(table)
            (scratch / "report.html").write_text(table)
    assert {
        path.name: text for path, text in files_of(tmp_path).items() if path.name != RECORD
    } == {
        "notes.txt": b"mine",
        "second.csv": b"second",
        "report.html": b"second",
    }
    (tmp_path / "report.html").write_text("with my remarks")
    with pytest.raises(ParamsError, match=r"report\.html"):
        check_out_folder(tmp_path)


def test_a_released_result_is_known_by_its_content(tmp_path):
    (tmp_path / "combined.csv").write_text("case,split,label,prediction,p_a,p_b\n")
    (tmp_path / "findings.json").write_text('{"classes":["a","b"],"settings":{}}')
    (tmp_path / "metrics.json").write_text('{"oof_auc": 1}')
    (tmp_path / "report.html").write_text("<footer>Made by Lesionboard 0.2.0")
    check_out_folder(tmp_path)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ParamsError, match=r"report\.html"):
        check_out_folder(tmp_path)

import pytest
from builders import ROOT, cases_of, lesion_set

from lesionboard.data.profile import Profile, usable_region
from lesionboard.errors import ParamsError
from lesionboard.planning.plan import adapt
from lesionboard.study.create import SIMULATED_PATIENTS, TEMPLATES, pipeline_text, study_document
from lesionboard.study.params import assign, read_params, validate, write_document


def params(preset="default", *settings):
    document = study_document("lesionboard", preset)
    assign(document, [f"data.simulated_patients={SIMULATED_PATIENTS}", *settings])
    return validate(document)


def test_the_repositorys_root_is_a_study_from_the_templates():
    assert read_params(ROOT) == params("demo")
    assert (ROOT / "dvc.yaml").read_text() == pipeline_text(simulated=True)
    assert (ROOT / "MLproject").read_text() == (TEMPLATES / "MLproject").read_text()
    assert (ROOT / ".dvc/config").read_text() == (TEMPLATES / "dvc-config").read_text()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("finder=false", "null for no finder"),
        ("split.fold=3", "split.fold: unknown key: did you mean 'folds'"),
        (
            "members.convnext-tight.view.sise=3",
            "members.convnext-tight.view.sise: unknown key: did you mean 'size'",
        ),
        ("members.shape.kind=shap", "did you mean 'shape'"),
        ("split.folds=1", "greater than or equal to 2, not 1"),
        ("ensemble.combiners=[sof]", "did you mean 'soft'"),
        ("members.a={kind: fusion, of: [a, shape]}", "use each other"),
        ("members.efficientnet-tight.pretrained=false", "freeze random weights"),
        ("seed=[", "not valid YAML"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named_in_one_line(setting, message):
    with pytest.raises(ParamsError, match=message) as caught:
        params("default", setting)
    assert "\n" not in str(caught.value)


def test_a_file_that_expands_without_end_is_refused(tmp_path):
    lines = [
        "a0: &a0 [x]",
        *(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 12)),
    ]
    (tmp_path / "params.yaml").write_text("\n".join(lines))
    with pytest.raises(ParamsError, match="limit"):
        read_params(tmp_path)


def test_writing_keeps_comments(tmp_path):
    write_document(tmp_path, study_document("a", "default"))
    assert "# of the MLflow experiment" in (tmp_path / "params.yaml").read_text()


def test_a_class_without_regions_makes_every_view_whole(tmp_path):
    cases = cases_of(lesion_set(tmp_path, 6))
    assert [usable_region(cases, allowed) for allowed in ("auto", "box", "none")] == [
        "mask",
        "box",
        "none",
    ]
    cases[0].label, cases[0].region = "normal", "none"
    assert usable_region(cases * 100, "auto") == "none"
    members = adapt(params().members, Profile(600, 2, "none", 64, None), notes := [])
    assert {(m.view.kind, m.view.mask_channel) for m in members.values()} == {("whole", False)}
    assert any("shape is left out" in note for note in notes)

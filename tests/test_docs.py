"""The docs' links, commands and examples."""

import re
import shlex
import shutil
import sys
from contextlib import ExitStack

import pytest
from builders import ROOT, command, lesion_set, read_rows, server, write_rows
from typer.main import get_command

import lesionboard
from lesionboard.cli.commands import app
from lesionboard.members.kinds import KINDS
from lesionboard.spec import field_names
from lesionboard.study.params import Params

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text("utf-8")
    assert text.startswith("# ")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-").lower() for t in titles]
    script = "\n".join(blocks(page, "sh")).replace("\\\n", "")
    for line in re.findall(r"(?:^| )lesionboard ([^|&\n]*)", script, re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        get_command(app).commands[name].make_context(name, words)


def test_every_key_of_params_is_documented():
    keys = set().union(*map(field_names, [Params, *KINDS.values()]))
    words = set(re.findall(r"\w+", (ROOT / "docs/parameters.md").read_text("utf-8")))
    assert keys - words == set()


@pytest.mark.slow
def test_a_kind_and_a_combiner_from_outside_work_as_documented(copy, tmp_path):
    page = "docs/how-to/extend.md"
    for code in blocks(page, "python"):
        (tmp_path / code.split()[1]).write_text(code)
    study = copy.rename(tmp_path / "breast")
    script = blocks(page, "sh")[0]
    assert "Trained 1 of 4 members: scales." in command("sh", "-c", script, cwd=tmp_path).stderr
    assert "geometric:GeometricMean-top4" in (study / "outputs/findings.json").read_text()
    assert lesionboard.load(study / "outputs/bundle").warm_up().prediction

    with (tmp_path / "scales.py").open("a") as file:
        file.write("# changed\n")
    again = command("dvc", "repro", "train", cwd=study, PYTHONPATH=str(tmp_path))
    assert "Trained 1 of 4 members: scales." in again.stderr


@pytest.mark.slow
def test_the_tutorial_and_how_tos_run_in_turn(tmp_path):
    """With the default preset's real weights, an awkward path and classes in another script."""
    home = tmp_path / "mes données"
    for name, first in (("scans", 0), ("other-hospital", 500)):
        sheet = lesion_set(home / name, 60, views=1, first=first)
        names = {"benign": "良性", "malignant": "злокачественная"}
        write_rows(sheet, [row | {"label": names[row["label"]]} for row in read_rows(sheet)])
    shutil.copy(home / "other-hospital/images/P500-0.png", home / "scan.png")
    for page in ("tutorial", "how-to/compare-runs", "how-to/promote-and-serve", "how-to/hand-over"):
        script = "".join(blocks(f"docs/{page}.md", "sh"))
        with ExitStack() as servers:
            before, kind, port, after = re.match(
                r"(.*?)(?:lesionboard (ui|serve) breast --port (\d+)\n(.*))?$", script, re.DOTALL
            ).groups()
            command("sh", "-ec", before, cwd=home)
            if kind:
                client = servers.enter_context(server("lesionboard", kind, home / "breast"))
                command("sh", "-ec", after.replace(port, str(client.base_url.port)), cwd=home)
        for code in blocks(f"docs/{page}.md", "python"):
            assert "良性" in command(sys.executable, "-c", code, cwd=home).stdout
    # The second run was promoted and rolled back, so its bundle is no champion in the clone either.
    assert [v.aliases for v in lesionboard.models(home / "études du sein")] == [["champion"], []]
    assert [v.aliases for v in lesionboard.models(home / "colleague")] == [["challenger"]]

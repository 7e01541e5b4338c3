"""The manual and the examples are run, and say what the product does."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

import decispec
from decispec.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def pages_with(*languages):
    pages = [page for page in PAGES if any(kind in languages for kind, _, _ in blocks(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for path in (ROOT / "examples/biopsy/scores.csv", *ROOT.glob("examples/loans/*.csv")):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pages_with("python", "console")
def test_a_page_runs_from_top_to_bottom(page, workplace, capsys):
    scope = {"__name__": "manual"}
    for kind, title, text in blocks(page):
        if title:
            (workplace / title).write_text(text, "utf-8")
        elif kind == "python":
            exec(compile(text, page.name, "exec"), scope)
        elif kind == "console":
            command, *shown = text.splitlines()
            status = run(shlex.split(command)[2:])
            printed = "".join(capsys.readouterr()).splitlines()
            assert [line for line in shown if line not in printed] == [], command
            assert status == ("error[" in text), command


def test_the_references_specs_are_sound(tmp_path):
    specs = [text for kind, _, text in blocks(ROOT / "docs/spec.md") if kind == "yaml"]
    assert specs
    for text in specs:
        (tmp_path / "spec.yaml").write_text(text, "utf-8")
        assert decispec.check(tmp_path / "spec.yaml").findings == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_a_section_find_its_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_the_readme_shows_the_rejected_example_as_it_is():
    assert (ROOT / "examples/rejected/spec.yaml").read_text("utf-8") in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("expected", sorted(ROOT.glob("examples/*/expected.csv")), ids=lambda path: path.parent.name)
def test_examples_decode_as_expected(expected, tmp_path):
    (scores,) = expected.parent.glob("scores.*")
    assert run(["decode", str(expected.with_name("spec.yaml")), str(scores), "-o", str(tmp_path / "out.csv")]) == 0
    ours, theirs = (
        list(csv.DictReader(path.read_text("utf-8").splitlines())) for path in (tmp_path / "out.csv", expected)
    )
    losses = [[float(row.pop("expected_loss")) for row in rows] for rows in (ours, theirs)]
    assert ours == theirs
    assert losses[0] == pytest.approx(losses[1])


def test_the_rejected_examples_are_rejected(monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "examples/rejected")
    assert run(["check", "spec.yaml", "margins.yaml"]) == 1
    assert capsys.readouterr().out == Path("expected.txt").read_text("utf-8")

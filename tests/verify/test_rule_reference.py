import runpy
from pathlib import Path

from decispec.verify.rules import all_rules

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_is_current():
    page = runpy.run_path(str(DOCS / "make_rules.py"))["page"]()
    assert (DOCS / "rules.md").read_text(encoding="utf-8") == page, "run: python docs/make_rules.py"


def test_every_rule_explains_itself_and_gives_a_fix():
    for rule in all_rules().values():
        summary, *_, fix = rule.explanation.split("\n\n")
        assert "\n" not in summary and fix.startswith("Fix: "), rule.code

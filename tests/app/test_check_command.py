"""`check`, `diff`, `init` and the commands of reference."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import decispec

MARGINS = """\
decispec: 1
scores: {kind: margins}
output: {kind: choice, labels: [good, bad]}
loss: {kind: matrix, rows: actions, values: [[0, 5], [1, 0]]}
"""


@pytest.fixture
def warned(write, loans):
    """A spec with an action that is never the best."""
    output = loans["output"] | {"actions": ["approve", "decline", "wait"]}
    loss = loans["loss"] | {"values": [[0, 5], [1, 0], [9, 9]]}
    return write("warned.json", loans | {"output": output, "loss": loss})


def test_a_finding_shows_its_source_line_and_a_fix(cli, write):
    outcome = cli("check", write("spec.yaml", MARGINS))
    assert outcome.status == 1
    assert "--> spec.yaml:2:10 (scores.kind)\n2 | scores: {kind: margins}\n  |          ^^^^\n  = fix: " in outcome.out
    assert outcome.out.endswith("spec.yaml: rejected: 1 error\n")


def test_strict_fails_on_warnings(cli, warned):
    assert cli("check", warned).status == 0
    assert cli("check", warned, "--strict").status == 1
    assert cli("check", "loans.json", "--strict").status == 0


def test_json_for_one_spec_and_for_several(cli, write, loans):
    one = cli("check", write("spec.yaml", MARGINS), "--format", "json").json
    assert (one["ok"], [(f["code"], f["line"]) for f in one["findings"]]) == (False, [("scores-not-probabilities", 2)])
    several = cli("check", "spec.yaml", "loans.json", "--format", "json")
    assert (several.status, several.json[0], several.json[1]["ok"]) == (1, one, True)


def test_a_spec_that_cannot_be_opened_does_not_hide_the_others(cli, loans):
    outcome = cli("check", "nothing.yaml", "loans.json")
    assert outcome.status == 2
    assert "loans.json: ok" in outcome.out


def test_github_annotations_are_one_escaped_line_each(cli, write, warned):
    error, warning = cli("check", write("a,b.yaml", MARGINS), warned, "--format", "github").out.splitlines()
    assert error.startswith("::error file=a%2Cb.yaml,line=2,col=10,title=scores-not-probabilities::")
    assert "%0Afix: " in error
    assert warning.startswith("::warning file=warned.json,")


def test_sarif_results_refer_to_declared_rules_and_places(cli, write, warned):
    log = cli("check", write("a b.yaml", MARGINS), warned, "--format", "sarif").json
    (run,) = log["runs"]
    assert log["version"] == "2.1.0"
    assert [result["level"] for result in run["results"]] == ["error", "warning"]
    assert {result["ruleId"] for result in run["results"]} < {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.yaml"},
        "region": {"startLine": 2, "startColumn": 10, "endLine": 2, "endColumn": 24},
    }
    for rule in run["tool"]["driver"]["rules"]:
        assert all(0 < len(rule[key]["text"]) <= 1000 for key in ("shortDescription", "fullDescription"))


def test_a_sarif_alert_keeps_its_fingerprint_when_it_moves(cli, write):
    def fingerprints(text):
        results = cli("check", write("s.yaml", text), "--format", "sarif").json["runs"][0]["results"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    typos = MARGINS + "nme: a\ntie: b\n"
    assert fingerprints(typos) == fingerprints("# moved\n" + typos)
    assert len(set(fingerprints(typos))) == len(fingerprints(typos)) > 1


def test_the_hook_takes_the_usual_names_and_no_other_tools_spec():
    (hook,) = YAML(typ="safe").load(Path(__file__).parents[2] / ".pre-commit-hooks.yaml")
    ours = "spec.yaml a/spec.yml loans.spec.toml loans-spec.json loans_spec.yaml decispec.yaml api/loans.decispec.yaml"
    others = "openapi-spec.yaml docs/OpenAPI_v3_spec.json openapi/spec.yaml api-spec.yml buildspec.yml spec.yaml.bak"
    assert [name for name in f"{ours} {others}".split() if re.search(hook["files"], name)] == ours.split()


@pytest.mark.parametrize(
    ("content", "message"),
    [("p_good,p_bad\n1,0\n1,1\n", "s.csv:3"), ("a,b\n1,0\n", "no column 'p_good'"), ("", "the file is empty")],
)
def test_bad_scores_are_a_finding(cli, write, loans, content, message):
    outcome = cli("check", "loans.json", "--scores", write("s.csv", content), "--format", "json")
    assert outcome.status == 1
    assert message in outcome.json["findings"][0]["message"]


def test_healthy_scores_pass(cli, problem):
    assert cli("check", "problem.json", "--scores", "problem.jsonl", "--format", "json").json["ok"]


def test_diff_gives_a_witness_that_replays_and_counts_the_rows(cli, write, loans):
    new = loans | {"loss": loans["loss"] | {"values": [[0, 2], [1, 0]]}}
    found = cli("diff", "loans.json", write("new.json", new), "--scores", "loans.csv", "--format", "json").json
    witness = found["witness"]
    decisions = [decispec.Decoder(spec).decode([witness["scores"]]).outputs[0] for spec in (loans, new)]
    assert decisions == [witness["old"], witness["new"]] == ["decline", "approve"]
    assert (found["rows"], found["changed"]) == (3, 1)
    assert found["commonest"] == [{"old": "decline", "new": "approve", "rows": 1}]
    assert "1 of 3 rows change." in cli("diff", "loans.json", "new.json", "--scores", "loans.csv").out


def test_diff_ignores_a_change_of_form(cli, write, loans):
    transposed = loans | {"loss": {"kind": "matrix", "rows": "labels", "values": [[0, 1], [5, 0]]}}
    assert cli("diff", "loans.json", write("new.json", transposed)).out == "Nothing changed in meaning.\n"


def test_diff_counts_sequences(cli, write, tagger, words):
    words.to_csv("words.csv")
    write("free.json", tagger | {"output": tagger["output"] | {"scheme": None}})
    old, new = (cli("decode", spec, "words.csv").column("decision") for spec in ("tagger.json", "free.json"))
    found = cli("diff", "tagger.json", "free.json", "--scores", "words.csv", "--format", "json").json
    assert found["changed"] == sum(a != b for a, b in zip(old, new, strict=True)) > 0


def completed(cli, path, *answers):
    """The draft for a file, and the spec that it becomes once each FILL_IN is answered."""
    draft = text = cli("init", path).out
    for answer in answers:
        text = re.sub(": FILL_IN", f": {answer}", text, count=1)
    Path("draft.yaml").write_text(text, "utf-8")
    assert cli("decode", "draft.yaml", path).rows
    return draft, decispec.load("draft.yaml")


def test_a_draft_leaves_the_declaration_to_the_user(cli, loans):
    assert cli("init", "loans.csv", "-o", "new.yaml").status == 0
    assert cli("check", "new.yaml").status == 1
    draft, spec = completed(cli, "loans.csv", "probabilities")
    assert "may be probabilities" in draft
    assert (spec.output.labels, spec.table.scores, spec.table.truth) == (("good", "bad"), "p_{label}", "truth")


@pytest.mark.parametrize(
    ("content", "answers", "form", "labels"),
    [
        ("p_a,p_b,y_a,y_b\n0.9,0.8,1,1\n0.1,0.3,0,1\n", ["marginals"], "subset", ("a", "b")),
        ("a;b\n-0,693;-0,693\n-0,105;-2,303\n", ["log_probabilities"], "choice", ("a", "b")),
        ("no,null,#x: y\n1.5,-2.5,0.5\n", ["logits"], "choice", ("no", "null", "#x: y")),
        ("risk,label\n0.2,ham\n0.7,spam\n", ["probabilities", "spam"], "choice", ("ham", "spam")),
        ("cat,dog,sea_lion\n0.5,0.3,0.2\n", ["probabilities"], "choice", ("cat", "dog", "sea_lion")),
        ("cat,dog,emu\n0.5,0.5,0\n0.2,0.8,0\n", ["probabilities"], "choice", ("cat", "dog", "emu")),
        ("cat,dog,age\n0.5,0.5,31.5\n0.2,0.8,7.25\n", ["probabilities"], "choice", ("cat", "dog")),
        ("p0,p1,y\n0.5,0.5,0\n0.2,0.8,1\n", ["probabilities"], "choice", ("0", "1")),
        ("T1,T2,y\n0.5,0.5,T1\n", ["probabilities"], "choice", ("T1", "T2")),
        ("id,pos,O,B-X,I-X\na,0,1.5,0.5,0.1\na,1,-1.5,0.5,2\n", ["logits", "iob2"], "sequence", ("O", "B-X", "I-X")),
        ('{"scores": [0.2, 0.3, 0.5], "label": 2}', ["probabilities"], "choice", ("0", "1", "2")),
    ],
)
def test_drafts_from_tables(cli, write, content, answers, form, labels):
    draft, spec = completed(cli, write("scores", content), *answers)
    assert f"may be {answers[0]}" in draft
    assert (spec.form, spec.output.labels) == (form, labels)


@pytest.mark.parametrize(("shape", "form"), [((5, 3), "choice"), ((5, 4, 3), "sequence"), ((5, 4, 4), "tree")])
def test_drafts_from_arrays(cli, shape, form):
    np.savez("s.npz", logits=np.random.default_rng(0).normal(size=shape), other=np.arange(5))
    assert completed(cli, "s.npz", "logits")[1].form == form


@pytest.mark.parametrize("content", ["a,b\nx,y\n", "a,b\n", "a,b\n1,2\n"])
def test_no_draft_without_scores(cli, write, content):
    outcome = cli("init", write("s.csv", content), "-o", "draft.yaml")
    assert (outcome.status, Path("draft.yaml").exists()) == (1, False)
    assert outcome.err.startswith("error: s.csv: ")


def test_check_takes_a_frame_with_its_truth(loans):
    frame = pd.DataFrame({"p_good": [0.5], "p_bad": [0.5], "truth": ["god"]})
    assert "did you mean 'good'" in str(decispec.check(loans, frame))
    assert not decispec.check("nothing.yaml").ok


def test_explain_knows_every_code_that_it_lists(cli):
    codes = [line.split()[0] for line in cli("explain").out.splitlines()]
    assert "scores-not-probabilities" in codes
    assert all(cli("explain", code).out.startswith(f"{code} (") for code in codes)


def test_the_schema_accepts_a_spec_and_refuses_a_typo(cli, loans):
    validator = jsonschema.Draft202012Validator(cli("schema").json)
    assert validator.is_valid(loans)
    assert not validator.is_valid(loans | {"los": {}})


def test_version(cli):
    assert cli("--version").out == f"decispec {decispec.__version__}\n"


def test_bounds_in_each_format(cli):
    found = decispec.bounds("brier", 3)
    arguments = ("bounds", "--rule", "brier", "--classes", 3)
    assert cli(*arguments).out == f"{found}\n"
    assert cli(*arguments, "--format", "json").json == json.loads(found.to_json())
    assert "\\frac{1}{6}" in cli(*arguments, "--format", "latex").out
    assert cli("bounds", "--entropy", "open(p)").status == 1

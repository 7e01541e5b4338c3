"""An output kind of two modules goes through the whole product."""

import json
import pickle

import numpy as np
import pytest
import window_space  # noqa: F401  (it registers the space)
from window_output import Window

import decispec
from decispec.cli.main import run
from decispec.spec.outputs import OUTPUTS

LABELS = list("abcde")
RUNS = [LABELS[start:end] for start in range(5) for end in range(start + 1, 6)]
SCORES = np.random.default_rng(0).random((30, 5))


@pytest.fixture(autouse=True)
def window(add_kind):
    add_kind(OUTPUTS, Window)


def spec(*constraints, **more):
    output = {"kind": "window", "labels": LABELS, "constraints": list(constraints)}
    return {"decispec": 1, "scores": {"kind": "marginals"}, "output": output, "loss": {"kind": "hamming"}, **more}


def risk(p, labels):
    return np.where(np.isin(LABELS, labels), 1 - p, p).sum()


def test_check_proves_it_feasible_and_finds_a_conflict():
    short = {"kind": "count", "max": 2, "name": "short"}
    ends = {"kind": "count", "of": ["a", "e"], "min": 2, "name": "both ends"}
    assert "Proved: the constraints can be met, and keep no label out." in decispec.check(spec(short)).notes
    (finding,) = decispec.check(spec(short, ends)).findings
    assert (finding.code, finding.witness) == ("infeasible-output", {"conflict": ["short", "both ends"]})


def test_check_refutes_a_deployed_rule_and_refuses_what_the_kind_did_not_ask_for():
    (finding,) = decispec.check(spec(deployed={"kind": "componentwise"})).findings
    assert (finding.code, finding.witness["broken"]) == ("deployed-infeasible", ["one run"])
    ordered = spec({"kind": "pattern", "regex": "a"}, loss={"kind": "f_beta", "empty": 1})
    assert {each.code for each in decispec.check(ordered).findings} == {"invalid-spec", "loss-does-not-fit-output"}


def test_decode_and_top_match_enumeration():
    decoder = pickle.loads(pickle.dumps(decispec.Decoder(spec({"kind": "excludes", "of": ["b", "d"]})))).warm_up()
    allowed = [labels for labels in RUNS if not {"b", "d"} <= set(labels)]
    ranked = [sorted(allowed, key=lambda labels: risk(p, labels)) for p in SCORES]
    assert decoder.decode(SCORES).outputs == [row[0] for row in ranked]
    for rank, result in enumerate(decoder.top(SCORES, 3)):
        assert result.outputs == [row[rank] for row in ranked]
        assert result.expected_loss == pytest.approx(list(map(risk, SCORES, result.outputs)))


def test_evaluate_counts_the_realised_loss(tmp_path):
    truth = [RUNS[row % len(RUNS)] for row in range(len(SCORES))]
    decided = decispec.Decoder(spec()).decode(SCORES).outputs
    evaluation = decispec.evaluate(spec(), SCORES, truth)
    errors = [len(set(ours) ^ set(true)) for ours, true in zip(decided, truth, strict=True)]
    assert evaluation["optimal"].realised == pytest.approx(np.mean(errors))
    broken = [[y for y, is_in in zip(LABELS, p > 0.5, strict=True) if is_in] not in RUNS for p in SCORES]
    assert evaluation["part-by-part"].infeasible == pytest.approx(np.mean(broken))
    evaluation.write_report(tmp_path / "report.html")
    assert "not-proved" not in [finding.code for finding in decispec.check(spec(), SCORES, truth).findings]


def test_the_command_decodes_a_file(tmp_path, capsys):
    (tmp_path / "spec.json").write_text(json.dumps(spec()))
    (tmp_path / "scores.csv").write_text("a,b,c,d,e\n0.9,0.4,0.9,0.1,0.6\n")
    assert run(["decode", str(tmp_path / "spec.json"), str(tmp_path / "scores.csv")]) == 0
    assert '"[""a"", ""b"", ""c""]"' in capsys.readouterr().out

"""Write docs/rules.md from the rules' docstrings: python docs/make_rules.py"""
# ruff: noqa: E501  (the rows of a Markdown table cannot be wrapped)

from pathlib import Path

from decispec.verify.rules import all_rules

PAGE = Path(__file__).with_name("rules.md")
INTRODUCTION = """\
# Validator rules

<!-- Written by docs/make_rules.py from the docstrings in verify/rules. Edit those, and run it. -->

`decispec check SPEC` and `decispec.check(spec, scores, truth)` run every rule whose inputs are well formed, and report
all findings at once. `decispec explain CODE` prints one entry of this page.

## What a finding holds

| Field | Holds |
| --- | --- |
| `code` | A stable name from the table below |
| `severity` | `error` for what is certain. `warning` for a heuristic or a doubt; `ignore: [CODE]` silences it |
| `message`, `hint` | What is wrong, in the spec's own names, and how to mend it |
| `path` | The key, such as `loss.values[2]`. A spec from a file also gives `file`, `line` and `column` |
| `witness` | Plain data that replays the fault, or `None`. Its `scores` are one row of the declared kind |

`report.ok` is true when there is no error. `report.notes` says what was proved, assumed or skipped. A check that ends
with neither a proof nor a counterexample gives the warning `not-proved`.

```python
import decispec

spec = {
    "decispec": 1,
    "scores": {"kind": "probabilities", "positive": "fraud"},
    "output": {"kind": "choice", "labels": ["fine", "fraud"]},
    "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 4], [1, 0]]},
    "deployed": {"kind": "threshold", "at": 0.5},
}
(finding,) = decispec.check(spec).findings
assert (finding.code, finding.witness["regret"]) == ("deployed-suboptimal", 1.5)
assert decispec.Decoder(spec).decode([finding.witness["scores"]]).outputs == [finding.witness["optimal"]]

spec["deployed"]["at"] = 0.2
assert "Proved: `threshold` is the Bayes rule." in decispec.check(spec).notes
```

## Deployed rules

A deployed rule reads the model's probabilities after any `calibration` and before any `prior`. It breaks ties towards
the first label, whatever `ties` says. Its *regret* on a row is its expected loss less that of the best feasible
decision. `max_regret` is how much is tolerated.

| `kind` | Output | Decides |
| --- | --- | --- |
| `argmax` | choice, hierarchy | The likeliest label or leaf |
| `threshold` | choice | `label` if its probability is at least `at`, else the likeliest other label |
| `nearest_code` | choice | The label whose code is nearest to the mean code |
| `componentwise`, `threshold` | subset | Each label whose probability is at least 0.5, or `at`; or whose utility is above 0 |
| `componentwise`, `argmax` | sequence, tree | The best label of each position, or head of each word. It ignores a CRF's transitions |
| `componentwise` | matching | Each row's best column. If rows may stay out: none below 0.5, or where staying out is worth more |
| `top_down` | hierarchy | The leaf reached by always taking the likeliest child |
| `threshold` | hierarchy | The most informative node with a probability of at least `at` |
| `plurality` | hierarchy | The deepest node that is likelier than all nodes off its own line of descent |
| `expected_information` | hierarchy | The node with the greatest probability times (information + `lambda`) |
| `information_threshold` | hierarchy | The likeliest node with an information of at least `at` |
| `hie` | hierarchy | The leaf with the greatest product of its own and its parent's probability |
| `crm` | hierarchy | The leaf with the least expected tree distance |

A node's information is `log(all leaves / leaves under it)`.

| Case | How it is judged |
| --- | --- |
| A choice with fixed costs | Exactly, up to rounding. The rule picks each label on a polytope, and regret against one rival action is linear there |
| A choice with per-row costs | Exactly at a grid of inputs. Costs that are affine in the inputs can be proved for all inputs from 0 up |
| A subset under `hamming` | Exactly where no constraint binds and there is no prior: each label is worst at the threshold |
| A sequence under a `matrix`; `argmax` on up to 300 leaves | As a choice. Along a sequence regrets add up, so none is tolerated |
| Rules that are the Bayes rule by a theorem | Proved. For instance `threshold` at 0.5 on nodes under `tree_distance` |
| Feasibility | Scores are built to break each constraint, and replayed through the rule |
| Anything else | A seeded search of at most 5 seconds, on outputs of up to 4 positions or words. It can refute, and never proves |

The linear programmes for a rule get 8 seconds, and those for `action-never-optimal` get 5. Past that, the finding says
what is left open. [Audits](audits.md) has the error rates of the heuristics on scores, and
[Penalties](penalties.md) the theory behind the rules on `scoring`.

## Codes
"""


def page() -> str:
    rules = all_rules().values()
    lines = [INTRODUCTION, "| Code | Severity | Meaning |", "| --- | --- | --- |"]
    lines += [f"| [`{r.code}`](#{r.code}) | {r.severity} | {r.explanation.splitlines()[0]} |" for r in rules]
    for rule in rules:
        lines += ["", f"### {rule.code}", "", f"*{rule.severity.capitalize()}.* {rule.explanation}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

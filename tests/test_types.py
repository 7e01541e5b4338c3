"""What a user's type checker makes of the public API."""

import re
import subprocess
import sys
from pathlib import Path

MANUAL = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
PROGRAM = """
import decispec
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.spec import *

{from_the_manual}
Subset(labels=["a", "b"], constraints=[Count(of=["a"], max=1), Implies(if_="a", then=["b"]), Linear(terms={{"a": 1}})])
Sequence(labels=["a"], constraints=[Transitions(forbid=[["a", "a"], ("a", "a")]), Pattern(regex="a*")])
Hierarchy(edges=[["top", "a"]], labels=["a"], predict="node")
Hierarchy(edges={{"top": ["a"]}}, labels=["a"], predict="node")
Matrix(rows="labels", values={{"a": {{"a": 0, "b": "2 * amount"}}}})
Scores(kind="logits", calibration=Isotonic(knots=[[0, 0.1], (1, 0.9)]), prior=Prior(trained={{"a": 1}}, deployed={{}}))
Scores(kind="potentials", transitions=[[0.5]], start=[0])
Hamming(false_positive={{"a": 2}}, false_negative=3)
ExpectedInformation(lambda_=1)
Scoring(rule="brier", penalty="published", require=["superior"])

Choice(labels=3)  # wrong
Choice(kind="subset", labels=["a"])  # wrong
Choice(label=["a"])  # wrong
Spec(decispec=1, scores=Scores(kind="logits"), output=ZeroOne())  # wrong
floats: Floats = "text"  # wrong
ints: Ints = decispec.Decoder(triage).risks([])  # wrong
mask: Mask = ints  # wrong
"""


def test_a_spec_built_in_python_type_checks_and_mistakes_do_not(tmp_path):
    (example,) = re.findall(r"```python\n(from decispec.spec import .*?)```", MANUAL, re.DOTALL)
    program = PROGRAM.format(from_the_manual=example)
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    flagged = {int(line) for line in re.findall(r"^program.py:(\d+): error", printed, re.MULTILINE)}
    assert flagged == {number for number, line in enumerate(program.splitlines(), 1) if "# wrong" in line}, printed

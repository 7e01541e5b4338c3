"""The command as a process: pipes, signals, a full disk and missing extras."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals, limits and devices")


def command(*arguments, prelude=""):
    return [sys.executable, "-c", f"{prelude}\nfrom decispec.cli.main import main\nmain()", *arguments]


@pytest.fixture
def assert_spared(write):
    """Checks that out.csv is as it was, with nothing left beside it."""
    Path("results").mkdir()
    write("results/out.csv", "earlier")

    def check():
        assert {path.name: path.read_text() for path in Path("results").iterdir()} == {"out.csv": "earlier"}

    return check


def test_standard_input(cli, loans):
    done = subprocess.run(
        command("decode", "loans.json", "-"), input=Path("loans.csv").read_bytes(), capture_output=True
    )
    assert done.stdout.decode() == cli("decode", "loans.json", "loans.csv").out != ""


def test_a_bad_last_row_leaves_no_output(cli, write, loans, assert_spared):
    write("s.csv", "p_good,p_bad\n" + "0.5,0.5\n" * 50 + "0.5,0.9\n")
    for output in (["-o", "results/out.csv"], ["-o", "results/new.parquet"], []):
        outcome = cli("decode", "loans.json", "s.csv", "--chunk-rows", 5, *output)
        assert (outcome.status, outcome.out) == (1, "")
        assert "s.csv:52" in outcome.err
    assert_spared()


def test_a_replaced_output_keeps_its_link_and_its_mode(cli, write, loans):
    Path(write("real.csv", "earlier")).chmod(0o600)
    Path("link.csv").symlink_to("real.csv")
    assert cli("decode", "loans.json", "loans.csv", "-o", "link.csv").status == 0
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text().startswith("id,")
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["out.csv", "new.parquet"])
def test_a_full_disk(loans, assert_spared, name):
    np.save("s.npy", np.random.default_rng(0).dirichlet([1, 1], 200_000))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))"
    arguments = command("decode", "loans.json", "s.npy", "-o", f"results/{name}", prelude=limit)
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, f"error: results/{name}: File too large\n")
    assert_spared()


@pytest.mark.parametrize("arguments", ["decode loans.json loans.csv", "check loans.json"])
def test_a_full_standard_output(loans, arguments):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(command(*arguments.split()), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_reader_that_has_gone_is_no_cause_for_a_message(loans):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(command("decode", "loans.json", "loans.csv"), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


# Says when CP-SAT starts on a row, so that the signal arrives while it is at work.
ANNOUNCE = """
import os, signal
from ortools.sat.python.cp_model import CpSolver
signal.signal(signal.SIGINT, signal.default_int_handler)
solve = CpSolver.solve
def announced(*arguments, **options):
    if arguments[1].has_objective():
        os.write(1, b"solving\\n")
    return solve(*arguments, **options)
CpSolver.solve = announced
"""


@pytest.mark.parametrize(
    ("stop", "jobs", "status"),
    [(signal.SIGINT, "1", 130), (signal.SIGINT, "2", 130), (signal.SIGTERM, "2", 130), (signal.SIGKILL, "2", -9)],
)
def test_a_signal_during_cp_sat(write, assert_spared, stop, jobs, status):
    # A market split problem: the empty set is feasible, and the optimum is out of any solver's reach.
    rng, labels = np.random.default_rng(0), [f"l{i}" for i in range(80)]
    weights = rng.integers(1, 1000, (8, 80))
    constraints = [
        {"kind": "linear", "terms": dict(zip(labels, row.tolist(), strict=True)), "max": int(row.sum() // 2)}
        for row in weights
    ]
    output = {"kind": "subset", "labels": labels, "constraints": constraints}
    write("spec.json", {"decispec": 1, "scores": {"kind": "utilities"}, "output": output})
    np.save("s.npy", np.tile(weights.sum(0), (8, 1)).astype(float))
    options = ["-o", "results/out.csv", "--engine", "cpsat", "--jobs", jobs, "--chunk-rows", "2"]
    arguments = command("decode", "spec.json", "s.npy", *options, prelude=ANNOUNCE)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "solving\n"
            process.send_signal(stop)
            _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, errors.strip()) == (status, "")
    assert_spared()


WITHOUT_EXTRAS = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("sklearn", "dask", "distributed", "matplotlib", "jinja2", "openpyxl", "pandas", "polars"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())

from decispec.cli.main import run
for arguments in sys.argv[1:]:
    print(run(arguments.split()))
try:
    import decispec.sklearn
except ImportError as error:
    print(error, file=sys.stderr)
"""


def test_without_extras_the_core_works_and_each_missing_one_is_named(write, loans):
    table = pd.concat([pd.read_csv("loans.csv", keep_default_na=False)] * 10)
    table.to_excel("s.xlsx")
    table.to_parquet("s.parquet")
    calibration = {"kind": "isotonic", "knots": [[-1, 0.1], [1, 0.9]]}
    write("mapped.json", loans | {"scores": {"kind": "probabilities", "calibration": calibration}})
    runs = [
        "decode mapped.json s.parquet -o out.csv",
        "calibrate loans.json s.parquet --method temperature -o map.json",
        "decode loans.json s.xlsx",
        "evaluate loans.json s.parquet --report page.html",
        "calibrate loans.json s.parquet --method platt",
        "decode loans.json s.parquet --scheduler nonsense://",
    ]
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, *runs], capture_output=True, text=True)
    assert done.stdout.split() == ["0", "0", "2", "2", "2", "2"], done.stderr
    named = [line.partition("decispec[")[2].partition("]")[0] for line in done.stderr.splitlines() if "extra" in line]
    assert named == ["xlsx", "report", "sklearn", "dask", "sklearn"]

"""The command as a process: pipes, signals, a full disk and missing extras."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import decispec
from decispec.cli.main import run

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


def test_standard_input(cli, loans, monkeypatch):
    with Path("loans.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert cli("decode", "loans.json", "-").out == cli("decode", "loans.json", "loans.csv").out != ""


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


def test_a_full_disk(loans, assert_spared):
    np.save("s.npy", np.random.default_rng(0).dirichlet([1, 1], 200_000))
    prelude = """
import resource
from decispec.cli.main import run
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
assert run(["decode", "loans.json", "s.npy", "-o", "results/new.parquet"]) == 2
"""
    arguments = command("decode", "loans.json", "s.npy", "-o", "results/out.csv", prelude=prelude)
    done = subprocess.run(arguments, capture_output=True, text=True)
    errors = [f"error: results/{name}: File too large" for name in ("new.parquet", "out.csv")]
    assert (done.returncode, done.stderr.splitlines()) == (2, errors)
    assert_spared()


def test_a_full_standard_output(loans):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(command("check", "loans.json"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("arguments", ["decode loans.json loans.csv", "--help"])
def test_a_reader_that_has_gone_is_no_rejection_and_no_cause_for_a_message(loans, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(command(*arguments.split()), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def in_shell(line):
    """Runs the command with redirections."""
    return subprocess.run(f"{shlex.join(command())} {line}", shell=True, capture_output=True, text=True)


@pytest.mark.parametrize("line", ["schema >&-", "decode loans.json - <&-"])
def test_a_closed_stream_that_is_needed_is_an_error(loans, line):
    done = in_shell(line)
    assert (done.returncode, done.stderr) == (2, "error: standard input or output is closed\n")


def test_a_stream_that_is_not_needed_changes_nothing(cli, loans):
    assert in_shell("decode loans.json loans.csv -o out.csv <&- >&- 2>/dev/full").returncode == 0
    assert Path("out.csv").read_text() == cli("decode", "loans.json", "loans.csv").out
    assert in_shell("decode absent.json loans.csv 2>&-").returncode == 2


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("decode loans.json loans.csv -o /dev/stdout", "id,decision"),
        ("init loans.csv -o /dev/stderr", "# Drafted"),
        ("evaluate loans.json loans.csv --report /dev/stdout", "<!doctype html>"),
    ],
)
def test_output_to_a_standard_stream_adds_to_its_log(capfd, loans, line, start):
    is_stderr = line.endswith("stderr")
    os.write(1 + is_stderr, b"earlier\n")  # pytest has put a file behind each stream
    assert run(line.split()) == 0
    assert capfd.readouterr()[is_stderr].lower().startswith(f"earlier\n{start}".lower())


@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "/proc/thread-self/fd/{}", "folder/{}", "link"])
def test_output_to_a_descriptor_goes_where_the_descriptor_stands(cli, loans, name):
    with Path("log").open("wb", buffering=0) as log:
        Path("folder").symlink_to("/dev/fd")
        Path("link").symlink_to(f"folder/{log.fileno()}")
        log.write(b"before\n")
        assert cli("decode", "loans.json", "loans.csv", "-o", name.format(log.fileno())).status == 0
        log.write(b"after\n")
    assert Path("log").read_text() == f"before\n{cli('decode', 'loans.json', 'loans.csv').out}after\n"


def test_output_to_a_descriptor_of_another_process_is_appended(cli, write, loans):
    with (
        Path(write("log", "earlier\n")).open("ab") as log,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as other,
    ):
        assert cli("decode", "loans.json", "loans.csv", "-o", f"/proc/{other.pid}/fd/1").status == 0
    assert Path("log").read_text().startswith("earlier\nid,decision")


@pytest.mark.parametrize("arguments", ["decode -o", "evaluate --report", "calibrate -o"])
def test_a_read_only_output_is_not_replaced(cli, loans, assert_spared, arguments):
    Path("results/out.csv").chmod(0o444)
    outcome = cli(*arguments.split(), "results/out.csv", "loans.json", "loans.csv")
    assert (outcome.status, outcome.err) == (2, "error: results/out.csv: the file is read-only\n")
    assert_spared()


def test_a_read_only_report_is_not_replaced_from_python(loans, assert_spared):
    Path("results/out.csv").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        decispec.evaluate(loans, [[0.5, 0.5]], ["good"]).write_report("results/out.csv")
    assert_spared()


def test_the_file_on_standard_input_is_not_replaced(loans):
    before = Path("loans.csv").read_bytes()
    assert in_shell("decode loans.json - -o loans.csv < loans.csv").returncode == 2
    assert Path("loans.csv").read_bytes() == before


def test_an_output_that_links_to_itself(cli, loans):
    Path("loop.csv").symlink_to("loop.csv")
    outcome = cli("decode", "loans.json", "loans.csv", "-o", "loop.csv")
    assert (outcome.status, outcome.err) == (2, "error: loop.csv: Too many levels of symbolic links\n")


# Puts a kernel into a step of the command. It sends the signal itself, and then returns or runs for ever.
# As on a system without O_TMPFILE, the unfinished output has a name, and must be removed.
SIGNAL_IN_KERNEL = """
import ctypes, signal, numba, numpy, tempfile
from decispec.io.files import atomic, decisions
signal.signal(signal.SIGINT, signal.default_int_handler)
tempfile.tempdir = "results"
atomic._nameless = lambda folder: None
libc = ctypes.CDLL(None)
send, sleep = (ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)((name, libc)) for name in ("raise", "sleep"))
@numba.njit(nogil=True)
def kernel(number, is_endless):
    send(number)
    while is_endless:
        sleep(1)
    return numpy.zeros(1), numpy.zeros(1)
decisions.encode = lambda *_: kernel({stop}, {is_endless})
"""


@pytest.mark.parametrize(("jobs", "stop", "is_endless"), [(2, signal.SIGTERM, True), (1, signal.SIGINT, False)])
def test_a_signal_during_a_kernel(loans, assert_spared, jobs, stop, is_endless):
    arguments = f"decode loans.json - -o results/out.csv --jobs {jobs}"
    prelude = SIGNAL_IN_KERNEL.format(stop=int(stop), is_endless=is_endless)
    scores = Path("loans.csv").read_bytes()
    done = subprocess.run(command(*arguments.split(), prelude=prelude), input=scores, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr.strip()) == (130, b"")
    assert_spared()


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
    [(signal.SIGINT, "1", 130), (signal.SIGTERM, "2", 130), (signal.SIGKILL, "2", -9)],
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

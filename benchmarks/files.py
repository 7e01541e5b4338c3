"""Files and memory: a CSV beside pyarrow alone, and the peak memory of whole commands."""

import contextlib
import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import Race, rng
from pyarrow import csv, parquet

from decispec.cli.main import run

SPEC = Path(__file__).parents[1] / "examples/biopsy/spec.yaml"
FOLDER = tempfile.TemporaryDirectory()
# The child reads its own high-water mark: what it inherits at the fork would hide it in getrusage.
PEAK = "; print([line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1])"


def score_file(rows, suffix):
    path, p = Path(FOLDER.name, f"{rows}{suffix}"), rng().random(rows).round(6)
    label = pa.array(["benign", "malignant"]).take((p > np.roll(p, 1)).astype(int))
    table = pa.table({"id": np.arange(rows), "p_benign": (1 - p).round(6), "p_malignant": p, "label": label})
    if not path.exists():
        (csv.write_csv if suffix == ".csv" else parquet.write_table)(table, path)
    return path


def clean_csv(rows):
    pa.set_cpu_count(1)
    source, output = score_file(rows, ".csv"), Path(FOLDER.name, "out.csv")

    def ours():
        with contextlib.redirect_stderr(io.StringIO()):
            assert run(["decode", str(SPEC), str(source), "-o", str(output), "--jobs", "1"]) == 0

    ours()
    result = csv.read_csv(output)
    return ours, lambda: (csv.read_csv(source), csv.write_csv(result, output))


def fit_a_precision(rows):
    source, promised = str(score_file(rows, ".csv")), Path(FOLDER.name, "promised.yaml")
    rate = "{of: {label: malignant}, among: {action: treat}, min: 0.93}"
    promised.write_text(f"{SPEC.read_text()}guarantee: {{confidence: 0.9, rates: [{rate}]}}\n")

    def command(name, spec, output):
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            assert run([name, str(spec), source, "-o", str(Path(FOLDER.name, output)), "--jobs", "1"]) == 0

    return partial(command, "fit", promised, "policy.json"), partial(command, "decode", SPEC, "out.csv")


RACES = [
    Race("`decode`, CSV to CSV", "pyarrow's read and write", 1_000_000, clean_csv),
    Race("the command `fit`, a precision", "the command `decode`", 1_000_000, fit_a_precision),
]


def peak(code):
    done = subprocess.run(
        [sys.executable, "-c", code + PEAK], capture_output=True, text=True, check=True, cwd=Path(__file__).parent
    )
    return int(done.stdout.split()[-1]) / 1024


def memory():
    print("| Peak memory | 1,000,000 rows | 10,000,000 rows | Growth |\n| --- | ---: | ---: | ---: |")
    for command, suffix in (("decode", ".csv"), ("decode", ".parquet"), ("evaluate", ".csv"), ("evaluate", ".parquet")):
        output = ["-o", str(Path(FOLDER.name, f"out{suffix}"))] if command == "decode" else []
        commands = ([command, str(SPEC), str(score_file(rows, suffix)), *output] for rows in (10**6, 10**7))
        small, large = (peak(f"from decispec.cli.main import run; assert not run({each})") for each in commands)
        print(f"| `{command}`, {suffix} | {small:.0f} MB | {large:.0f} MB | {large / small:.2f}x |")
    print(f"| two capacities | {peak('import choices; choices.capacities(1_000_000)'):.0f} MB | | |")
    print(f"| a cap in each of 1,000 groups | {peak('import limits; limits.by_branch(1_000_000)[0]()'):.0f} MB | | |")


if __name__ == "__main__":
    memory()

"""Damaged, oversized and misleading input ends in a plain message."""

import gzip
import json
import os
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import decispec
from decispec.io.files import json_lines
from decispec.spec.loading import included
from decispec.spec.loading.tables import grid

SCORES = np.array([[0.875, 0.125], [0.25, 0.75]])
COMMAND_TO_CI = re.compile(r"^\s*::|##\[")


@pytest.mark.parametrize("name", ["s.npy", "s.npz", "s.parquet"])
def test_a_damaged_byte_is_rejected_or_harmless(cli, write, loans, name):
    np.save("s.npy", SCORES)
    np.savez_compressed("s.npz", scores=SCORES)
    pd.DataFrame(SCORES, columns=["p_good", "p_bad"]).to_parquet("s.parquet", compression=None)
    sound = Path(name).read_bytes()
    rng = np.random.default_rng(0)
    statuses = set()
    for at in rng.choice(len(sound), 100, replace=False):
        write(name, sound[:at] + bytes([rng.choice(list(b"(['-9\x01\xff"))]) + sound[at + 1 :])
        outcome = cli("decode", "loans.json", name)
        assert outcome.status == 0 or name in outcome.err
        statuses.add(outcome.status)
    assert statuses - {0} == {1}


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 2",
        "{'descr': (), 'fortran_order': False, 'shape': (2, 2)}",
        "{'descr': '<f8', 'fortran_order': False, b'shape': (2, 2)}",
        f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({10**30}, 2)}}",
        f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({2**62}, 4)}}",
    ],
)
def test_a_damaged_header(cli, write, loans, header):
    write("s.npy", b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + SCORES.tobytes())
    for arguments in (["decode", "loans.json"], ["init"], ["evaluate", "loans.json", "loans.csv", "--truth"]):
        outcome = cli(*arguments, "s.npy")
        assert outcome.status == 1
        assert outcome.err.startswith("error: s.npy: not a readable NumPy file")


def test_an_archive_that_is_named_npy(cli, loans):
    np.savez("s.npz", scores=SCORES)
    assert "not a readable NumPy file" in cli("decode", "loans.json", Path("s.npz").rename("s.npy")).err


def test_ids_in_an_archive_must_be_text(cli, loans):
    np.savez("s.npz", scores=SCORES, id=["Zoë".encode(), b"x"])
    assert cli("decode", "loans.json", "s.npz").column("id") == ["Zoë", "x"]
    for broken in (b"\xff", "\ud800"):
        np.savez("s.npz", scores=SCORES, id=[broken, broken])
        assert "not a readable NumPy file" in cli("decode", "loans.json", "s.npz").err


def test_half_a_surrogate_pair_in_a_label(cli, write, loans):
    loans["output"]["actions"][0] = "\ud800"
    outcome = cli("decode", write("spec.json", loans), "loans.csv")
    assert outcome.status == 1
    assert "'\\ud800' holds half of a surrogate pair" in outcome.err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_utf_8(cli, write, loans):
    stem = os.fsdecode(b"caf\xe9")
    expected = cli("decode", "loans.json", "loans.csv").rows
    write(f"{stem}.csv", Path("loans.csv").read_bytes())
    write(f"{stem}.parquet", pd.read_csv("loans.csv", keep_default_na=False).to_parquet())
    for suffix in ("csv", "parquet"):
        assert cli("decode", "loans.json", f"{stem}.{suffix}").rows == expected
    assert '"caf%E9.json"' in cli("check", write(f"{stem}.json", {}), "--format", "sarif").out


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses such names")
@pytest.mark.parametrize("start", ["\n", "\r", "\n \t", "\u2028", ""])
@pytest.mark.parametrize("command", ["::error::forged", "##[error]forged"])
def test_no_text_passes_for_a_command_to_ci(cli, write, loans, start, command):
    text = start + command
    write("key.json", loans | {text: 1})
    write("include.json", loans | {"output": {"kind": "choice", "labels": {"file": text}}})
    write("action.json", loans | {"output": loans["output"] | {"actions": ["approve", text]}})
    write(f"{text}.json", loans | {"scoring": {"rule": "brier"}})
    write(f"{text}.csv", Path("loans.csv").read_bytes())
    write("cell.jsonl", {"p_good": text, "p_bad": 0.5})
    for arguments in (
        ["check", "key.json"],
        ["check", "include.json"],
        ["check", f"{text}.json"],
        ["check", f"{text}.absent"],
        ["decode", "key.json", "loans.csv"],
        ["decode", "loans.json", "cell.jsonl"],
        ["evaluate", "action.json", "loans.csv"],
        ["diff", "loans.json", "action.json"],
        ["select", f"{text}.json", f"{text}.csv"],
    ):
        outcome = cli(*arguments)
        shown = outcome.out + outcome.err
        assert "forged" in shown, arguments
        assert not any(map(COMMAND_TO_CI.search, shown.splitlines())), arguments


def test_a_finding_stays_on_its_lines_in_python_and_in_annotations(cli, write, loans):
    spec = write("key.json", loans | {"x\n::error::forged\u2028": 1})
    (finding,) = decispec.check(loans | {"x\n::error::forged": 1}).findings
    assert len(str(finding).splitlines()) == 2
    assert len(cli("check", spec, "--format", "github").out.splitlines()) == 1


def packed(start, piece, mebibytes):
    """A gzip of many members, which is quick to make."""
    return gzip.compress(start) + gzip.compress(piece * ((1 << 20) // len(piece))) * mebibytes


@pytest.mark.parametrize(
    ("arguments", "start", "limit"),
    [
        ("decode loans.json big.gz", b"p_good,p_bad\n0.5,0.5\n", 64),
        ("decode loans.json big.gz", "p_good,p_bad,é\r".encode("cp1252"), 64),
        ("decode loans.json big.gz", "p_good,p_bad\n".encode("utf-16"), 64),
        ("decode loans.json big.gz", b'{"p_good": ', 64),
        ("decode loans.json big.gz", b'[{"p_good": ', 512),
        ("init big.gz", b"", 64),
        ("evaluate loans.json loans.csv --truth big.gz", b"good\n", 64),
        ("check listed.json", b"good\n", 64),
    ],
)
def test_a_line_of_a_gigabyte_is_refused_in_little_memory(cli, write, loans, arguments, start, limit):
    write("listed.json", loans | {"output": loans["output"] | {"labels": {"file": "big.gz"}}})
    write("big.gz", packed(start, b"0", 1024))
    tracemalloc.start()
    try:
        outcome = cli(*arguments.split())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert outcome.status == 1
    assert f"big.gz: a line is longer than {limit} MiB" in outcome.out + outcome.err
    assert peak < 48 << 20


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_the_limit_on_a_line_is_exact(cli, write, loans, monkeypatch, end):
    monkeypatch.setattr(grid, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(grid, "_BLOCK_BYTES", 32)
    for length, status in ((100, 0), (101, 1)):
        lines = ["p_good,p_bad", *["0.5,0.5".ljust(length, "0")] * 5]
        assert cli("decode", "loans.json", write("s.csv", end.join(lines))).status == status


def test_a_json_array_has_a_limit_of_its_own(cli, write, loans, monkeypatch):
    monkeypatch.setattr(grid, "MAX_LINE_BYTES", 100)
    rows = [{"p_good": 0.5, "p_bad": 0.5}] * 50
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert len(cli("decode", "loans.json", write("s.json", json.dumps(rows).encode(encoding))).rows) == 50
    monkeypatch.setattr(json_lines, "MAX_JSON_ARRAY_BYTES", 1000)
    assert "save it as JSON Lines" in cli("decode", "loans.json", write("s.json", json.dumps(rows, indent=1))).err


def test_an_included_gzip_is_limited_by_what_it_unpacks_to(cli, write, loans, monkeypatch):
    monkeypatch.setattr(included, "MAX_INCLUDED_BYTES", 1 << 20)
    write("labels.gz", packed(b"", b"a\n", 2))
    write("listed.json", loans | {"output": loans["output"] | {"labels": {"file": "labels.gz"}}})
    assert "labels.gz unpacks to more than 1 MiB" in cli("check", "listed.json").out

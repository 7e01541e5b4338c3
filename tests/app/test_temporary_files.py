"""Windows deletes and renames no file that is open or mapped. Linux lists those in /proc, so the rule is held here."""

import atexit
import gc
import io
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from decispec.io.files.atomic import whole_file

pytestmark = pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs /proc")
FORMS = ("csv", "jsonl", "parquet", "xlsx", "npy", "npz")


def is_open(path):
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if descriptor.readlink() == path:
                return True
    return str(path) in Path("/proc/self/maps").read_text()


@pytest.fixture
def removed(monkeypatch, tmp_path):
    """For each file that is deleted or renamed, whether it was open. No collector comes to the rescue."""
    found = []

    def watched(remove):
        def call(path, *arguments, **options):
            folder = options.get("dir_fd")
            whole = Path(path if folder is None else f"/proc/self/fd/{folder}/{path}").resolve()
            if whole.exists() and whole.is_relative_to(tmp_path):
                found.append(is_open(whole))
            return remove(path, *arguments, **options)

        return call

    for name in ("unlink", "replace"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("decispec.io.files.atomic._nameless", lambda folder: None)
    gc.disable()
    yield found
    gc.enable()


def saved(form, is_bad):
    risk = np.random.default_rng(0).random(60)
    table = pd.DataFrame({"p_good": 1 - risk, "p_bad": risk, "truth": np.where(risk > 0.5, "bad", "good")})
    table.loc[3, "p_bad"] += 7 * is_bad
    scores, file = table.iloc[:, :2].to_numpy(), io.BytesIO()
    {
        "csv": lambda: table.to_csv(file, index=False),
        "jsonl": lambda: table.to_json(file, orient="records", lines=True),
        "parquet": lambda: table.to_parquet(file, row_group_size=10),
        "xlsx": lambda: table.to_excel(file, index=False),
        "npy": lambda: np.save(file, scores),
        "npz": lambda: np.savez(file, scores=scores, truth=table["truth"].to_numpy(str)),
    }[form]()
    return file.getvalue()


@pytest.mark.parametrize(
    ("command", "form", "is_bad"),
    [
        *(("decode loans.json - --chunk-rows 7 -o out.parquet", form, True) for form in FORMS),
        ("decode loans.json - --chunk-rows 7 --jobs 1", "parquet", False),
        ("check loans.json --scores -", "npz", False),
        ("evaluate loans.json - --chunk-rows 7", "csv", True),
        ("calibrate loans.json - --method temperature -o fitted.json", "npz", True),
        ("init -", "csv", False),
        ("init -", "npy", False),
    ],
)
def test_the_copy_of_a_pipe_is_closed_before_it_is_deleted(cli, loans, monkeypatch, removed, command, form, is_bad):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(form, is_bad))))
    outcome = cli(*command.split())
    assert removed, outcome.err
    assert not any(removed)
    assert not list(Path().glob("tmp*"))


def test_a_draft_is_closed_before_a_stopped_command_deletes_it(monkeypatch, removed):
    at_exit = []
    monkeypatch.setattr(atexit, "register", at_exit.append)
    with pytest.raises(KeyboardInterrupt), whole_file(Path("out.csv")) as file:
        file.write(b"half")
        at_exit[0]()
        raise KeyboardInterrupt
    assert removed == [False]
    assert not list(Path().iterdir())

"""Bytes become the text that was saved, and text the cells that Python's own reader finds, however it is cut."""

import csv
import io
import random
import subprocess
import sys

import pytest

from decispec.spec.loading.tables import grid
from decispec.spec.loading.tables.cells import Dialect, OpenQuoteError, batches
from decispec.spec.loading.tables.encoding import decode_text
from decispec.spec.loading.tables.grid import Grid

CELLS = ["", "a", " b", "c ", "0.5", "x,y", "x;y", 'say "no"', '"', "two\nlines", "\r\n", "é", "a\tb", ', "']
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be", "cp1252"]


@pytest.mark.parametrize("seed", range(60))
def test_cells_and_their_lines(seed):
    rng, file = random.Random(seed), io.StringIO()
    delimiter, end = rng.choice(",;\t§"), rng.choice(["\n", "\r\n", "\r"])
    writer, expected = csv.writer(file, delimiter=delimiter, lineterminator="\r\n"), []
    for _ in range(12):
        cells = rng.choices(CELLS, k=rng.choice([2, 3, 3, 3, 4]))
        expected.append((len(file.getvalue().splitlines()) + 1, cells))
        writer.writerow(cells)
        file.seek(file.tell() - 2)
        file.truncate()
        file.write(end)
    lines, step = file.getvalue().splitlines(keepends=True), rng.choice([1, 2, 5, 100])
    blocks = ["".join(lines[at : at + step]) for at in range(0, len(lines), step)]
    assert [row for batch in batches(blocks, Dialect(delimiter), 3, 1000) for row in batch.rows()] == expected


def test_an_open_quotation_is_not_followed_to_the_end():
    blocks = iter(["a,b\n", 'c,"d\n', *["e,f\n"] * 100])
    with pytest.raises(OpenQuoteError) as caught:
        list(batches(blocks, Dialect(","), 2, 40))
    assert caught.value.line == 2
    assert len(list(blocks)) > 80


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text", ["a,b\n0,1\n", "tea\ncafé", "µ,µ,µ\nµ,µ,µ\n", "É\n0\n0\n", "£5|£5\nÉÈÀ|“x”\n", "# coding: cp1252\né\n"]
)
def test_short_tables_in_every_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("before", range(61, 66))
def test_one_accent_at_the_edge_of_a_later_block(tmp_path, monkeypatch, encoding, before):
    monkeypatch.setattr(grid, "_BLOCK_BYTES", 32)
    text = "a" * before + "é\n" + "b\n" * 40
    (tmp_path / "t").write_bytes(text.encode(encoding))
    assert Grid(tmp_path / "t").text() == text


@pytest.mark.parametrize(
    ("name", "expected", "rows"),
    [
        ("isa.txt", ["parent"], [["red", "wine"], ["white", "dry wine"]]),
        ("labels.csv", [], [["red wine"], [' white  "dry wine" ']]),
    ],
)
def test_spaces_part_cells_except_in_a_list_of_names(tmp_path, name, expected, rows):
    (tmp_path / name).write_text('red wine\n white  "dry wine" \n')
    assert [cells for _, cells in Grid(tmp_path / name, expected).rows()] == rows


def test_importing_and_reading_change_no_global_setting():
    code = """
import csv, logging, sys, numpy, pyarrow
def settings():
    of_csv = csv.field_size_limit(), csv.list_dialects()
    return of_csv, sys.getrecursionlimit(), numpy.geterr(), pyarrow.cpu_count(), logging.root.handlers[:]
before = settings()
import decispec.cli.main, decispec.io.files.scores
from decispec.spec.loading.tables.dialect import find_delimiter
assert find_delimiter("0,5;0,5\\n0,25;0,75\\n", (), 2, False) == ";"
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)

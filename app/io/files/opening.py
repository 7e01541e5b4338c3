"""Which format a score file has."""

from __future__ import annotations

import shutil
import sys
import tempfile
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path

from decispec.io.columns import Expected, expected_of
from decispec.io.files.arrays import ArrayFile
from decispec.io.files.delimited import Delimited
from decispec.io.files.folder import Folder
from decispec.io.files.json_lines import JsonLines
from decispec.io.files.parquet import Parquet
from decispec.io.files.parts import data_files, is_parquet
from decispec.io.files.tables import TableFile
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.model import Spec

Source = TableFile | ArrayFile


@contextmanager
def opened(path: Path, expected: Expected | None = None) -> Iterator[Source]:
    """The format is told by the content. `-` is standard input."""
    expected = expected or Expected()
    is_stdin = str(path) == "-"
    if not is_stdin and (path.is_file() or path.is_dir()):
        yield _by_content(path, str(path), expected)
        return
    with tempfile.TemporaryDirectory() as folder:  # a pipe can be read only once, and a table is read twice
        copy = Path(folder, "input")
        with sys.stdin.buffer if is_stdin else path.open("rb") as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        try:
            yield _by_content(copy, "<stdin>" if is_stdin else str(path), expected)
        except BaseException as error:  # its frames hold readers open, and Windows deletes no open file
            traceback.clear_frames(error.__traceback__)
            raise


def open_scores(spec: Spec, path: Path) -> AbstractContextManager[Source]:
    return opened(path, expected_of(spec))


def _by_content(path: Path, name: str, expected: Expected) -> Source:
    if path.is_dir():
        return _folder(path, name, expected)
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1") or path.suffix == ".parquet":
        return Parquet(path, name)
    if magic == b"\x93NUMPY" or path.suffix == ".npy":
        return ArrayFile(path, name, is_archive=False)
    if path.suffix == ".npz" or (magic.startswith(b"PK") and _holds_arrays(path)):
        return ArrayFile(path, name, is_archive=True)
    grid = Grid(path, expected.names, name, expected.has_header, len(expected.scores))
    return JsonLines(grid, expected) if _is_json(grid) else Delimited(grid, expected)


def _is_json(grid: Grid) -> bool:
    """A file that is called JSON is so even below a remark, which is then told as the fault."""
    lines = [] if grid.is_workbook else list(islice(filter(None, map(str.strip, grid.lines())), 3))
    if ".json" in grid.path.name.lower():
        return any(line.startswith(("{", "[")) for line in lines)
    return bool(lines) and (lines[0].startswith("{") or (lines[0].startswith("[") and lines[0][-1] in "[]{"))


def _folder(path: Path, name: str, expected: Expected) -> Source:
    files = data_files(path, name)
    if not files:
        raise ScoreError("the folder holds no Parquet files, and no other table", place=name)
    if all(map(is_parquet, files)):
        return Parquet(path, name, files, expected.names)
    parts = []
    for file in files:
        part = _by_content(file, str(file), expected)
        if not isinstance(part, TableFile):
            raise ScoreError("the parts of a folder are tables; decide an array by itself", place=str(file))
        parts.append(part)
    return Folder(parts, name)


def _holds_arrays(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False

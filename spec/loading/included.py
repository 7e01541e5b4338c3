"""Opening a file that a spec includes, as data or as a table."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from decispec.spec.errors import SpecError
from decispec.spec.loading.tables.encoding import decode_text
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.source import MAX_BYTES, Source

MAX_INCLUDED_BYTES = 8 * MAX_BYTES


def grid_of(path: Path, expected: Iterable[str] = ()) -> Grid:
    grid = Grid(path, expected)
    if grid.is_gzip and grid.is_larger_than(MAX_INCLUDED_BYTES):
        raise ValueError(f"{path} unpacks to more than {MAX_INCLUDED_BYTES >> 20} MiB")
    return grid


def text_in(path: Path) -> str:
    return decode_text(path.read_bytes())


def data_in(path: Path) -> object:
    """JSON, YAML or TOML. A repeated key is refused, as in a spec."""
    data, findings = Source(str(path), text_in(path)).parse()
    if findings:
        raise SpecError(findings)
    return data


def structure_in(path: Path) -> object:
    """The list or the mapping in a JSON or YAML file. None for any other file, and for YAML that is plain lines."""
    data = data_in(path) if path.suffix.lower() in (".json", ".yaml", ".yml") else None
    return data if isinstance(data, list | dict) else None

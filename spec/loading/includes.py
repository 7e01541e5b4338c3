"""`{file: PATH}` in a spec: label lists, edges, tables and calibrations."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from decispec.spec.errors import DecispecError, Fault, listing
from decispec.spec.fields import Plain
from decispec.spec.loading.tables.dialect import composed, fold
from decispec.spec.loading.tables.encoding import decode_text
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.loading.tables.numbers import decimal_mark, parse_number
from decispec.spec.source import MAX_BYTES, Source


def include_files(data: dict[str, Any], source: Source) -> list[Fault]:
    """Replace each reference to a file by its content, in place."""
    readers: dict[tuple[str, str], Callable[[Path], Any]] = {
        **{("output", key): _labels for key in ("labels", "actions", "rows", "columns")},
        ("output", "edges"): lambda path: _edges(path, _names(data["output"])),
        ("loss", "values"): lambda path: _table(path, _names(data["output"])),
        ("scores", "transitions"): lambda path: _table(path, _names(data["output"])),
        ("scores", "calibration"): lambda path: Source(str(path), _text(path)).parse()[0],
    }
    faults = []
    for (section, key), reader in readers.items():
        value = data[section].get(key) if isinstance(data.get(section), dict) and "output" in data else None
        if not (isinstance(value, dict) and set(value) == {"file"} and isinstance(value["file"], str | Path)):
            continue
        source.included.append(path := Path(source.file or "").parent / value["file"])
        try:
            if path.exists() and (not path.is_file() or path.stat().st_size > 8 * MAX_BYTES):
                raise ValueError(f"{path} is not a file of at most {8 * MAX_BYTES >> 20} MiB")
            data[section][key] = reader(path)
        except OSError as error:
            message = f"cannot open {path}: {error.strerror or error}"
            faults.append(Fault((section, key), message, "paths are relative to the spec's file"))
        except (ValueError, DecispecError) as error:
            faults.append(Fault((section, key), str(error), f"mend {path.name}"))
    return faults


def _text(path: Path) -> str:
    return decode_text(path.read_bytes())


def _names(output: Any) -> list[str]:
    """The labels, actions and nodes, as far as they can be told before validation."""
    lists = [output.get(key) for key in ("labels", "actions", "edges")] if isinstance(output, dict) else []
    items = [item for listed in lists if isinstance(listed, list) for item in listed]
    return [str(name) for item in items for name in (item if isinstance(item, list | tuple) else [item])]


def _labels(path: Path) -> list[str]:
    if path.suffix.lower() == ".json":
        return _json_labels(path)
    grid = Grid(path)
    if not path.name.lower().endswith((".csv", ".csv.gz")) and not grid.is_workbook:
        return [line.strip() for line in grid.lines() if line.strip()]
    labels = []
    for line, cells in grid.rows():
        if len(filled := [cell.strip() for cell in cells if cell.strip()]) > 1:
            raise ValueError(f"{path}:{line}: expected one label a line, found {listing(filled)}")
        labels += filled
    return labels


def _json_labels(path: Path) -> list[str]:
    """A list, or the `id2label` of a Hugging Face `config.json`."""
    try:
        content = json.loads(_text(path), parse_float=Plain)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if isinstance(content, list):
        return content
    by_id = content.get("id2label") if isinstance(content, dict) else None
    if not isinstance(by_id, dict) or set(by_id) != set(map(str, range(len(by_id)))):
        raise ValueError(f"{path} is not a list, and has no `id2label` with the ids 0, 1, 2, ...")
    return [by_id[str(i)] for i in range(len(by_id))]


def _edges(path: Path, names: list[str]) -> list[Any]:
    grid = Grid(path, expected=("parent", "child"))
    header = [fold(name) for name in grid.header]
    if "parent" not in header or "child" not in header:
        paths = [] if grid.is_workbook else [line.strip() for line in grid.lines() if line.strip()]
        if paths and any("/" in line for line in paths):
            return paths
        raise ValueError(f"{path} needs the header `parent,child`; found {listing(grid.header)}")
    spellings = {composed(name): name for name in names}

    def node(cell: str) -> str:
        """Spellings that differ only in how an accent is stored are one node."""
        return spellings.setdefault(composed(cell.strip()), cell.strip())

    edges = []
    for line, cells in grid.body():
        parent, child = node(cells[header.index("parent")]), node(cells[header.index("child")])
        if not child:
            raise ValueError(f"{path}:{line}: the child is missing")
        if parent:  # the root may be listed with no parent
            edges.append([parent, child])
    return edges


def _table(path: Path, names: list[str]) -> dict[str, dict[str, Any]]:
    """A table with names in its first row and column. Names may differ from the spec's in case and spaces."""
    exact = set(names)
    folded: dict[str, set[str]] = {}
    for name in exact:
        folded.setdefault(fold(name), set()).add(name)

    def canonical(name: str) -> str:
        matches = folded.get(fold(name), ())
        return name if name in exact else next(iter(matches)) if len(matches) == 1 else name.strip()

    grid = Grid(path, expected=names)
    header, body = [canonical(name) for name in grid.header], list(grid.body())
    # The row names are in the column that holds the most of them: an index column may stand before it.
    unnamed = [j for j, name in enumerate(header) if name not in exact]
    first = max(sorted({0, *unnamed}), key=lambda j: len({canonical(cells[j]) for _, cells in body} & exact))
    others = [j for j, name in enumerate(header) if j > first or (j < first and name in exact)]
    mark = decimal_mark(cells[j] for _, cells in body[:200] for j in others)
    is_point_in_doubt = not grid.is_workbook and grid.delimiter == ";"

    def value(line: int, cell: str) -> Any:
        try:
            number = parse_number(cell, mark, is_point_in_doubt)
        except ValueError as error:
            raise ValueError(f"{path}:{line}: {error}") from None
        return cell.strip() if number is None else number

    def is_remark(j: int) -> bool:
        return header[j] not in exact and any(isinstance(value(n, cells[j]), str) for n, cells in body)

    columns = [j for j in others if not is_remark(j)]
    for line, cells in body:
        if not cells[first].strip():
            raise ValueError(f"{path}:{line}: this row has no name")
    for axis in ([header[j] for j in columns], [canonical(cells[first]) for _, cells in body]):
        if len(set(axis)) < len(axis):
            raise ValueError(f"{path}: {next(name for name in axis if axis.count(name) > 1)!r} is given twice")
    return {
        canonical(cells[first]): {header[j]: value(line, cells[j]) for j in columns if cells[j].strip()}
        for line, cells in body
    }

"""`{file: PATH}` in a spec: label lists, edges, tables, calibrations and policies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from decispec.spec.errors import DecispecError, Fault, SpecError
from decispec.spec.fields import in_id_order, is_null, one_or_many, told_apart
from decispec.spec.loading.edges import read_edges
from decispec.spec.loading.included import MAX_INCLUDED_BYTES, data_in, grid_of, structure_in
from decispec.spec.loading.labels import read_labels
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.loading.tables.numbers import decimal_mark, parse_number
from decispec.spec.source import Source


def include_files(data: dict[str, Any], source: Source) -> list[Fault]:
    """Replace each reference to a file by its content, in place."""
    if "output" not in data:
        return []
    # The output comes first: the tables after it are matched against its names.
    readers: dict[tuple[str, ...], Callable[[Path], object]] = {
        ("output", "labels"): lambda path: told_apart(read_labels(path)),
        ("output", "actions"): read_labels,
        ("output", "rows"): read_labels,
        ("output", "columns"): read_labels,
        ("output", "edges"): lambda path: _edges(path, data["output"]),
        ("loss", "values"): lambda path: _table(path, _names(data["output"])),
        ("scores", "transitions"): lambda path: _table(path, _names(data["output"])),
        ("scores", "calibration"): data_in,
        ("policy",): data_in,
    }
    faults = []
    for at, reader in readers.items():
        section: Any = data.get(at[0]) if len(at) > 1 else data
        reference = _reference(section, at[-1])
        if reference is None:
            continue
        path = Path(source.file or "").parent / reference
        source.included.append(path)
        try:
            if path.exists() and (not path.is_file() or path.stat().st_size > MAX_INCLUDED_BYTES):
                raise ValueError(f"{path} is not a file of at most {MAX_INCLUDED_BYTES >> 20} MiB")
            section[at[-1]] = reader(path)
        except OSError as error:
            message = f"cannot open {path}: {error.strerror or error}"
            faults.append(Fault(at, message, "paths are relative to the spec's file"))
        except SpecError as error:
            first = error.findings[0]
            faults.append(Fault(at, f"{first.place}: {first.message}", f"mend {path.name}"))
        except (ValueError, DecispecError) as error:
            faults.append(Fault(at, str(error), f"mend {path.name}"))
        if faults and faults[-1].keys == at == ("output", "edges"):
            section["edges"] = []  # the reference would pass for a nested mapping
    return faults


def _reference(section: object, key: str) -> str | Path | None:
    """The PATH, if the key holds `{file: PATH}` and nothing else."""
    value = section.get(key) if isinstance(section, dict) else None
    if not isinstance(value, dict) or set(value) != {"file"}:
        return None
    path = value["file"]
    return path if isinstance(path, str | Path) else None


def _names(output: object, keys: Sequence[str] = ("labels", "actions", "edges", "root")) -> list[str]:
    """The labels, actions and nodes, as far as they can be told before validation."""
    if not isinstance(output, dict):
        return []
    names: list[str] = []
    for key in keys:
        with suppress(ValueError):
            items = one_or_many(in_id_order(output.get(key)))
            for item in items if isinstance(items, list | tuple) else ():
                is_edge = isinstance(item, list | tuple)
                names += map(str, item if is_edge else [item])
    return names


def _edges(path: Path, output: dict[str, Any]) -> object:
    if (written := structure_in(path)) is not None:
        return written
    root = None if is_null(output.get("root")) else str(output["root"])
    return read_edges(grid_of(path, expected=("parent", "child")), _names(output, ["labels"]), root)


def _respeller(names: set[str]) -> Callable[[str], str]:
    """Gives a name the spec's spelling, if it differs from just one of the spec's names in case and spaces."""
    by_folded: dict[str, list[str]] = {}
    for name in names:
        by_folded.setdefault(fold(name), []).append(name)

    def respell(name: str) -> str:
        if name in names:
            return name
        matches = by_folded.get(fold(name), [])
        return matches[0] if len(matches) == 1 else name.strip()

    return respell


def _refuse_repeats(path: Path, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{path}: {name!r} is given twice")


def _table(path: Path, names: list[str]) -> dict[str, dict[str, float | str]]:
    """A table with names in its first row and column, as a mapping by row and then by column."""
    known = set(names)
    respell = _respeller(known)
    grid = grid_of(path, expected=names)
    header = [respell(name) for name in grid.header]
    body = list(grid.body())

    def known_names_in(column: int) -> int:
        return len({respell(cells[column]) for _, cells in body} & known)

    # The row names are in the column that holds the most of them: an index column may stand before it.
    candidates = [j for j, name in enumerate(header) if j == 0 or name not in known]
    name_column = max(candidates, key=known_names_in)
    others = [j for j, name in enumerate(header) if j > name_column or (j < name_column and name in known)]
    mark = decimal_mark(cells[j] for _, cells in body[:200] for j in others)
    is_point_in_doubt = not grid.is_workbook and grid.delimiter == ";"

    def value(line: int, cell: str) -> float | str:
        try:
            number = parse_number(cell, mark, is_point_in_doubt)
        except ValueError as error:
            raise ValueError(f"{path}:{line}: {error}") from None
        return cell.strip() if number is None else number

    def holds_remarks(column: int) -> bool:
        if header[column] in known:
            return False
        return any(isinstance(value(line, cells[column]), str) for line, cells in body)

    columns = [j for j in others if not holds_remarks(j)]
    row_names = []
    for line, cells in body:
        if not cells[name_column].strip():
            raise ValueError(f"{path}:{line}: this row has no name")
        row_names.append(respell(cells[name_column]))
    _refuse_repeats(path, [header[j] for j in columns])
    _refuse_repeats(path, row_names)

    table = {}
    for name, (line, cells) in zip(row_names, body, strict=True):
        table[name] = {header[j]: value(line, cells[j]) for j in columns if cells[j].strip()}
    return table

"""`{file: PATH}` in a spec: label lists, edges, tables, calibrations and policies."""

from __future__ import annotations

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from decispec.spec.errors import DecispecError, Fault, SpecError, listing
from decispec.spec.fields import Plain, in_id_order, is_null, one_or_many, told_apart
from decispec.spec.loading.edges import read_edges
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.loading.tables.encoding import decode_text
from decispec.spec.loading.tables.grid import Grid
from decispec.spec.loading.tables.numbers import decimal_mark, parse_number
from decispec.spec.source import MAX_BYTES, Source

MAX_INCLUDED_BYTES = 8 * MAX_BYTES


def include_files(data: dict[str, Any], source: Source) -> list[Fault]:
    """Replace each reference to a file by its content, in place."""
    if "output" not in data:
        return []
    # The output comes first: the tables after it are matched against its names.
    readers: dict[tuple[str, ...], Callable[[Path], object]] = {
        ("output", "labels"): lambda path: told_apart(_labels(path)),
        ("output", "actions"): _labels,
        ("output", "rows"): _labels,
        ("output", "columns"): _labels,
        ("output", "edges"): lambda path: _edges(path, data["output"]),
        ("loss", "values"): lambda path: _table(path, _names(data["output"])),
        ("scores", "transitions"): lambda path: _table(path, _names(data["output"])),
        ("scores", "calibration"): _data,
        ("policy",): _data,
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
    return faults


def _reference(section: object, key: str) -> str | Path | None:
    """The PATH, if the key holds `{file: PATH}` and nothing else."""
    value = section.get(key) if isinstance(section, dict) else None
    if not isinstance(value, dict) or set(value) != {"file"}:
        return None
    path = value["file"]
    return path if isinstance(path, str | Path) else None


def _text(path: Path) -> str:
    return decode_text(path.read_bytes())


def _grid(path: Path, expected: Iterable[str] = ()) -> Grid:
    grid = Grid(path, expected)
    if grid.is_gzip and grid.is_larger_than(MAX_INCLUDED_BYTES):
        raise ValueError(f"{path} unpacks to more than {MAX_INCLUDED_BYTES >> 20} MiB")
    return grid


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


def _data(path: Path) -> object:
    data, _ = Source(str(path), _text(path)).parse()
    return data


def _labels(path: Path) -> Sequence[object]:
    if path.suffix.lower() == ".json":
        return _json_labels(path)
    grid = _grid(path)
    has_cells = grid.is_workbook or path.name.lower().endswith((".csv", ".csv.gz"))
    rows = grid.rows() if has_cells else ((line, [text]) for line, text in enumerate(grid.lines(), 1))
    labels: list[str] = []
    lines: list[int] = []
    for line, cells in rows:
        filled = [cell.strip() for cell in cells if cell.strip()]
        if filled and not labels and _is_preamble(filled[0], f"{path}:{line}"):
            continue
        if len(filled) > 1:
            raise ValueError(f"{path}:{line}: expected one label a line, found {listing(filled)}")
        labels += filled
        lines += [line] * len(filled)
    if len(lines) > 2 and lines[1] - lines[0] > lines[2] - lines[1] == 1:
        logging.getLogger(__name__).warning("%s: %r is set off like a title, and is taken for a label", path, labels[0])
    return labels


def _is_preamble(text: str, place: str) -> bool:
    """Whether a line above the first label is a note such as `# Version: 3`. `#` and `#tag` are labels."""
    if re.match(r"# .*: ", text):
        return True
    if re.match(r"# |```\w*$", text):
        raise ValueError(f"{place}: {text!r} may be a remark or a label; remove it, or list the labels in a .json file")
    return False


def _json_labels(path: Path) -> Sequence[object]:
    """A list, or a mapping between ids and names. That may be the `id2label` of a Hugging Face `config.json`."""
    try:
        content = json.loads(_text(path), parse_float=Plain)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if isinstance(content, dict) and isinstance(content.get("id2label"), dict):
        content = content["id2label"]
    if isinstance(content, dict):  # a class index gives a code before each name, as in ["n01440764", "tench"]
        content = {key: names[-1] if isinstance(names, list) and names else names for key, names in content.items()}
    with suppress(ValueError):
        if isinstance(labels := in_id_order(content), list):
            return labels
    raise ValueError(f"{path} is not a list, and neither it nor an `id2label` in it has names for the ids 0, 1, 2, ...")


def _edges(path: Path, output: dict[str, Any]) -> Sequence[object]:
    root = None if is_null(output.get("root")) else str(output["root"])
    return read_edges(_grid(path, expected=("parent", "child")), _names(output, ["labels"]), root)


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
    grid = _grid(path, expected=names)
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

"""A list of labels in a file: one a line, or as JSON or YAML."""

from __future__ import annotations

import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from decispec.spec.errors import listing
from decispec.spec.fields import Plain, in_id_order
from decispec.spec.loading.included import grid_of, structure_in, text_in

_HOLDERS = ("id2label", "names")  # the keys of a Hugging Face `config.json` and of YOLO's `data.yaml`
_NUMBERINGS = (r"(\d+)(?:\t|: ).+", r".+(?:\t|: )(\d+)")
_PRINTED = r"""(\{\s*["']?\w+["']?:.*\}|\[\s*["'].*["'],?\s*\])"""  # a dict or a list of texts


def read_labels(path: Path) -> Sequence[object]:
    content = _json_in(path) if path.suffix.lower() == ".json" else structure_in(path)
    return _lines(path) if content is None else _listed(path, content)


def _json_in(path: Path) -> object:
    """Whole numbers stay numbers, which tells the ids from names that are digits."""

    def to_mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(mapping := dict(pairs)) < len(pairs):
            key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
            raise ValueError(f"{path}: the key {key!r} is repeated")
        return mapping

    try:
        return json.loads(text_in(path), parse_float=Plain, object_pairs_hook=to_mapping) or []
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None


def _listed(path: Path, content: object) -> Sequence[object]:
    """A list, or a mapping between ids and names, which may stand in a model's settings."""
    if isinstance(content, dict):
        content = next((content[key] for key in _HOLDERS if isinstance(content.get(key), dict | list)), content)
    if isinstance(content, dict):  # a class index gives a code before each name, as in ["n01440764", "tench"]
        content = {key: names[-1] if isinstance(names, list) and names else names for key, names in content.items()}
    with suppress(ValueError):
        if isinstance(labels := in_id_order(content), list):
            return labels
    raise ValueError(f"{path} is not a list, and neither it nor an `id2label` in it has names for the ids 0, 1, 2, ...")


def _lines(path: Path) -> list[str]:
    grid = grid_of(path)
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
    if re.fullmatch(_PRINTED, " ".join(labels)):
        raise ValueError(f"{path}: expected one label a line, found a printed list or mapping; name the file .yaml")
    if _is_numbered_otherwise(labels):
        raise ValueError(f"{path}: the lines are numbered, and not in that order; list the names alone, by their ids")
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


def _is_numbered_otherwise(labels: Sequence[str]) -> bool:
    """Whether the lines carry the ids 0, 1, 2, ... in another order than their own."""
    places = [str(place) for place in range(len(labels))]
    for numbering in _NUMBERINGS:
        ids = [match[1] for label in labels if (match := re.fullmatch(numbering, label))]
        if set(ids) == set(places) and ids != places:
            return True
    return False

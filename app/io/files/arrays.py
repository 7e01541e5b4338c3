"""NumPy files. Pickles in them are refused."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from decispec.io.columns import note_unread_padding
from decispec.solver.arrays import Array
from decispec.solver.outputs import space_of
from decispec.solver.scores.names import Names
from decispec.spec.errors import ScoreError, listing
from decispec.spec.model import Spec

_NAMES = re.compile(r"(labels|classes|names|categories|tags)_?$", re.IGNORECASE)
_log = logging.getLogger(__name__)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with np.errstate(over="raise"):  # of the size that a header claims
            yield
    except Exception as error:  # a damaged header fails in numpy, zipfile, ast or tokenize, each in its own ways
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.filename):
            raise
        is_pickle = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it holds Python objects, which are never read; save arrays of numbers or text" if is_pickle else error
        raise ScoreError(f"not a readable NumPy file: {cause}", place=name) from None


def _as_text(array: Array) -> Array:
    """Bytes are read as UTF-8. Raises UnicodeError on what is not text: NumPy stores any code point."""
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    array.astype(array.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    return array


class ArrayFile:
    """The scores of an .npy file, or the keys of an .npz file."""

    def __init__(self, path: Path, name: str, is_archive: bool) -> None:
        self.path, self.name, self.is_archive = path, name, is_archive
        self.keys = ["scores"]
        if is_archive:
            with _reading(name), path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
                self.keys = list(archive.files)
        self.rows: int | None = None if is_archive or not self.array().ndim else len(self.array())

    def array(self, key: str = "scores") -> Array:
        """An .npy file is mapped, and let go with the array, so that reading it in parts takes little memory."""
        if key not in self.keys:
            raise ScoreError(f"no key {key!r} among {listing(self.keys)}; name the keys under `table`", place=self.name)
        with _reading(self.name):
            if self.is_archive:
                with self.path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
                    array = np.asarray(archive[key])
            else:
                array = np.lib.format.open_memmap(self.path, mode="r")
            return _as_text(array) if array.dtype.kind in "SU" else array

    def parts(self, spec: Spec, with_truth: bool, others: Collection[str] = ()) -> dict[str, Array]:
        """Whatever stands beside the scores, by its role or by the name of its input."""
        table = spec.table
        keys = {f"input {name}": name for name in spec.inputs}
        keys |= {"predicted": table.predicted} if table.predicted else {}
        keys |= {f"column {name}": name for name in others}
        keys |= {"weight": table.weight} if table.weight is not None and table.weight in self.keys else {}
        optional = {"id": table.id, "truth": table.truth if with_truth else ""}
        if spec.traits.has_lengths:
            optional["lengths"] = table.lengths
            keys |= {"lengths": table.lengths} if table.lengths else {}
        for role, named in optional.items():
            if (key := self._name_of(role, spec) if named is None else str(named)) in self.keys:
                keys[role] = key
        tokens = {role: self._name_of(role, spec) for role in spec.traits.token_keys if role != "ignore_index"}
        spare = set(self.keys) - {self.scores_key(spec), table.truth}
        keys |= {role: key for role, key in tokens.items() if key in spare}
        note_unread_padding(spec, self.keys, keys, self.name)
        parts = {role: self.array(key) for role, key in keys.items()}
        return {role: part.astype(str) if part.dtype.kind == "S" else part for role, part in parts.items()}

    def ignore_index(self, spec: Spec) -> Array | None:
        key = self._name_of("ignore_index", spec)
        return self.array(key) if key in self.keys and "ignore_index" in spec.traits.token_keys else None

    def _name_of(self, role: str, spec: Spec) -> str:
        return spec.table.name_of(role, self.keys.__contains__)

    def in_order_of_labels(self, spec: Spec, scores: Array) -> Array:
        """A key such as `classes` names the last axis, once or for each row."""
        layout, table = space_of(spec).layout, spec.table
        needed = [name for at, name in enumerate(layout.table_labels) if at not in layout.unread]
        labels = Names(needed if scores.shape[-1:] == (len(needed),) else layout.table_labels)  # a root may be left out
        taken = (self.scores_key(spec), table.truth, table.id, table.predicted, *spec.inputs)
        if scores.ndim < 2 or len(labels) < 2 or scores.shape[-1] != len(labels):
            return scores
        for key in (key for key in self.keys if _NAMES.search(key) and key not in taken and table.may_read(key)):
            try:
                names = self.array(key)
            except ScoreError:  # scikit-learn's `classes_` are Python objects
                _log.warning("%s: %r cannot be read, so the scores are taken in the labels' order", self.name, key)
                continue
            is_per_row = names.shape == scores.shape and names.dtype.kind == "U"
            if not (is_per_row or names.shape == scores.shape[-1:]) or not any(map(labels.has, names.flat)):
                continue
            distinct, codes = np.unique(names, return_inverse=True)
            places = np.array([labels.require(name) for name in distinct])[codes.reshape(names.shape)]
            may_be_truth = names.shape == scores.shape[:1] and "classes" not in key.lower()
            if (np.sort(places) != np.arange(len(labels))).any():
                if may_be_truth:
                    continue
                raise ScoreError(f"{key!r} gives a label twice")
            if may_be_truth and (np.diff(places) < 0).any():
                raise ScoreError(f"{key!r} may name the scores or go with the rows; call it `classes`, `truth` or `id`")
            return np.take_along_axis(scores, np.broadcast_to(np.argsort(places), scores.shape), -1)
        return scores

    def scores_key(self, spec: Spec) -> str:
        named = spec.table.scores
        if self.is_archive and isinstance(named, str) and "{label}" not in named:
            return named
        if spec.table.predicted and "scores" not in self.keys:
            return "score"
        return self.keys[0] if len(self.keys) == 1 else "scores"


def row_numbers(scores: Array) -> int:
    return max(1, math.prod(scores.shape[1:]))

"""NumPy files. Pickles in them are refused."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from decispec.solver.arrays import Array
from decispec.spec.errors import ScoreError, listing
from decispec.spec.model import Spec


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, SyntaxError) as error:
        is_pickle = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it holds Python objects, which are never read; save arrays of numbers or text" if is_pickle else error
        raise ScoreError(f"not a readable NumPy file: {cause}", place=name) from None


class ArrayFile:
    """The scores of an .npy file, or the keys of an .npz file."""

    def __init__(self, path: Path, name: str, is_archive: bool) -> None:
        self.path, self.name, self.is_archive = path, name, is_archive
        with _reading(name):
            if is_archive:
                with np.load(path, allow_pickle=False) as archive:
                    self.keys = list(archive.files)
            else:
                self.keys = ["scores"]
        self.rows: int | None = None if is_archive or not self.array().ndim else len(self.array())

    def array(self, key: str = "scores") -> Array:
        """An .npy file is mapped, and let go with the array, so that reading it in parts takes little memory."""
        if key not in self.keys:
            raise ScoreError(f"no key {key!r} among {listing(self.keys)}; name the keys under `table`", place=self.name)
        with _reading(self.name):
            if not self.is_archive:
                return np.asarray(np.load(self.path, mmap_mode="r", allow_pickle=False))
            with np.load(self.path, allow_pickle=False) as archive:
                return np.asarray(archive[key])

    def parts(self, spec: Spec, with_truth: bool) -> dict[str, Array]:
        """Whatever stands beside the scores, by its role or by the name of its input."""
        table = spec.table
        keys = {f"input {name}": name for name in spec.inputs}
        optional = {"id": table.id, "truth": table.truth if with_truth else ""}
        if spec.traits.has_lengths:
            optional["lengths"] = table.lengths
            keys |= {"lengths": table.lengths} if table.lengths else {}
        for role, named in optional.items():
            if (key := role if named is None else str(named)) in self.keys:
                keys[role] = key
        parts = {role: self.array(key) for role, key in keys.items()}
        return {role: part.astype(str) if part.dtype.kind == "S" else part for role, part in parts.items()}

    def scores_key(self, spec: Spec) -> str:
        named = spec.table.scores
        if self.is_archive and isinstance(named, str) and "{label}" not in named:
            return named
        return self.keys[0] if len(self.keys) == 1 else "scores"


def row_numbers(scores: Array) -> int:
    return max(1, math.prod(scores.shape[1:]))

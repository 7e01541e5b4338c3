"""Keeping compiled kernels on disk. Whatever goes wrong with that costs a compilation, and nothing else.

numba's own files carry no checksum: a damaged one raises on every later start, or is run as machine code.
"""

from __future__ import annotations

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# A kernel holds the code of the helpers that it calls, so a change to any module here outdates them all.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


class _CheckedFiles:
    """A file for each signature of a kernel: a checksum, and then the compiled code. It needs no index and no lock."""

    def __init__(self, stem: Path, version: object) -> None:
        self._stem = stem
        self._version = repr(version).encode()

    def _path(self, key: object) -> Path:
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")

    def _checksum(self, payload: bytes) -> bytes:
        """It covers the version too, so that an outdated file is never unpickled."""
        return hashlib.sha256(self._version + payload).digest()

    def holds(self, key: object) -> bool:
        with contextlib.suppress(OSError):
            content = self._path(key).read_bytes()
            return content[:_CHECKSUM_BYTES] == self._checksum(content[_CHECKSUM_BYTES:])
        return False

    def load(self, key: object) -> object:
        content = self._path(key).read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._checksum(payload):
            return None
        saved_key, code = pickle.loads(payload)
        return code if saved_key == key else None

    def save(self, key: object, code: object) -> None:
        payload = dumps((key, code))
        self._path(key).write_bytes(self._checksum(payload) + payload)


class KernelCache(FunctionCache):  # type: ignore[misc]  # numba has no types
    """numba's cache for one function, in numba's folder, with checked files. Raises if no folder is writable."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        version = numba.__version__, _SOURCES, self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(Path(self.cache_path, self._impl.filename_base), version)

    def holds(self, signature: object, context: Any) -> bool:
        return self._cache_file.holds(self._index_key(signature, context.codegen()))

    def load_overload(self, signature: object, context: object) -> object:
        with contextlib.suppress(Exception):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)

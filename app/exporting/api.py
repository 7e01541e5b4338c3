"""`export`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Literal, overload

from decispec.decoder import Decoder
from decispec.exporting.decision import ExportError, require_exportable
from decispec.exporting.dialects import DIALECTS
from decispec.exporting.targets import Exported, to_onnx, to_sql
from decispec.spec.errors import listing
from decispec.spec.heads import one_output
from decispec.spec.kinds import UnknownKindError
from decispec.spec.loading.reading import SpecLike, load

_log = logging.getLogger("decispec")


def exported(spec: SpecLike, to: str, dialect: str, table: str | Sequence[str]) -> Exported:
    parts = [table] if isinstance(table, str) else list(table)
    if to not in ("sql", "onnx"):
        raise ValueError(f"to must be 'sql' or 'onnx', not {to!r}")
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {listing(DIALECTS)}, not {dialect!r}")
    if not parts or not all(isinstance(part, str) and part for part in parts):
        raise ValueError(f"table must be a name, or a list such as [schema, name], not {table!r}")
    require_exportable(loaded := one_output(load(spec), "`export`"))
    decoder = Decoder(loaded)
    try:
        return to_sql(decoder, dialect, parts) if to == "sql" else to_onnx(decoder)
    except UnknownKindError as error:
        raise ExportError(f"this spec cannot be exported: {error}") from None


@overload
def export(spec: SpecLike, to: Literal["sql"], dialect: str = ..., table: str | Sequence[str] = ...) -> str: ...
@overload
def export(spec: SpecLike, to: Literal["onnx"], dialect: str = ..., table: str | Sequence[str] = ...) -> bytes: ...
def export(spec: SpecLike, to: str, dialect: str = "duckdb", table: str | Sequence[str] = "scores") -> str | bytes:
    """A choice as the text of one SELECT, or as the bytes of an ONNX model.

    `table` is one name, or the parts of a qualified one. The result is first run on probe rows against the decoder.
    The logger "decispec" is told what was run, and warned of what was not. Raises DecispecError, with the reason,
    for what cannot be exported or does not agree.
    """
    result = exported(spec, to, dialect, table)
    for line in result.done:
        _log.info(line)
    for line in result.not_done:
        _log.warning(line)
    return result.content

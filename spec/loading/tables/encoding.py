"""From bytes to text."""

from __future__ import annotations

import chardet

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def encoding_of(raw: bytes) -> str:
    """The codec that reads these bytes and drops their BOM. chardet names none where control characters abound."""
    return chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"] or "utf-8-sig"


def decode_text(raw: bytes) -> str:
    return raw.decode(encoding_of(raw))

"""From bytes to text."""

from __future__ import annotations

import math

from charset_normalizer import CharsetMatch, from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]


def _plainness(match: CharsetMatch) -> tuple[float, bool]:
    """The share of ASCII, less the NULs. The library's own order is for prose, and takes some tables for Chinese."""
    text = str(match)
    return (len(text.encode("ascii", "ignore")) - 2 * text.count("\0")) / max(len(text), 1), match.encoding == "utf_8"


def encoding_of(raw: bytes) -> str:
    """The codec that reads these bytes and drops their BOM. Raises UnicodeError if they are not text."""
    matches = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, language_threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise UnicodeError("it is not in UTF-8, UTF-16, UTF-32 or Windows-1252")
    readings = (reading for match in matches for reading in (match, *match.submatch))
    return max(readings, key=_plainness).encoding.replace("utf_8", "utf_8_sig")


def decode_text(raw: bytes) -> str:
    return raw.decode(encoding_of(raw))

"""Which encoding a text file is in."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from itertools import chain

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def detect_encoding(blocks: Iterable[bytes]) -> str:
    """By its BOM, else UTF-8 if all of it is valid as that, else Windows-1252."""
    blocks = iter(blocks)
    first = next(blocks, b"")
    for bom, encoding in _BOMS:
        if first.startswith(bom):
            return encoding
    even, odd = first[0:400:2], first[1:400:2]
    if max(even.count(0), odd.count(0)) > len(even) / 2:
        return "utf-16-le" if odd.count(0) > even.count(0) else "utf-16-be"
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in chain([first], blocks):
            if not block.isascii() or decoder.getstate()[0]:
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def decode_text(raw: bytes) -> str:
    return raw.decode(detect_encoding([raw]), errors="replace")

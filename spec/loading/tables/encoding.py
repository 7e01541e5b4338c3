"""Which encoding a text file is in."""

from __future__ import annotations

import codecs
import io
from typing import IO

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def detect_encoding(stream: IO[bytes]) -> str:
    """By its BOM, else UTF-8 if all of it is valid as that, else Windows-1252."""
    block = stream.read(1 << 20)
    for bom, encoding in _BOMS:
        if block.startswith(bom):
            return encoding
    even, odd = block[0:400:2], block[1:400:2]
    if max(even.count(0), odd.count(0)) > len(even) / 2:
        return "utf-16-le" if odd.count(0) > even.count(0) else "utf-16-be"
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block:
            if not block.isascii() or decoder.getstate()[0]:
                decoder.decode(block)
            block = stream.read(1 << 20)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def decode_text(raw: bytes) -> str:
    return raw.decode(detect_encoding(io.BytesIO(raw)), errors="replace")

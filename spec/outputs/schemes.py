"""Tag schemes: which tag may follow which, and the spans that tags stand for.

A tag's prefix says where it stands in its span: B begins, I is inside, E or L ends, S or U is the whole span.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

Scheme = Literal["iob1", "iob2", "bioes", "bilou"]
PREFIXES: dict[str, str] = {"iob1": "BI", "iob2": "BI", "bioes": "BIES", "bilou": "BILU"}
_ALL_PREFIXES = frozenset("".join(PREFIXES.values()))
_LEAVING_OPEN = ("B", "I")
_CONTINUING = ("I", "E", "L")


class Span(NamedTuple):
    """Positions `start` up to, and not including, `end`."""

    type: str
    start: int
    end: int


def split_tag(tag: str) -> tuple[str, str]:
    """`B-PER` is ("B", "PER"). A bare `B` has an empty type."""
    prefix, _, kind = tag.partition("-")
    return prefix, kind


def is_tag(scheme: str, tag: str) -> bool:
    return tag == "O" or split_tag(tag)[0] in tuple(PREFIXES[scheme])


def may_follow(scheme: str, before: str, after: str) -> bool:
    """A sequence's two ends behave as the tag `O`."""
    left, left_type = split_tag(before)
    right, right_type = split_tag(after)
    is_open = left in _LEAVING_OPEN
    continues = is_open and left_type == right_type
    if scheme == "iob1":
        return right != "B" or continues
    if scheme == "iob2":
        return right != "I" or continues
    if right in _CONTINUING:
        return continues
    return not is_open


def spans(tags: Sequence[str]) -> list[Span]:
    """The spans of a tag sequence in any of the four schemes. A stray `I-X` opens a span."""
    found: list[Span] = []
    is_open = False
    for position, tag in enumerate(tags):
        if not isinstance(tag, str) or (tag != "O" and split_tag(tag)[0] not in _ALL_PREFIXES):
            raise ValueError(f"position {position}: {tag!r} is not a tag such as 'O', 'B-X' or 'I-X'")
        prefix, kind = split_tag(tag)
        if is_open and prefix in _CONTINUING and found[-1].type == kind:
            found[-1] = found[-1]._replace(end=position + 1)
        elif tag != "O":
            found.append(Span(kind, position, position + 1))
        is_open = prefix in _LEAVING_OPEN
    return found

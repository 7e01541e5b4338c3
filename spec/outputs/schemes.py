"""Tag schemes: which tag may follow which, and the spans that tags stand for.

A tag's prefix says where it stands in its span: B begins, I or M is inside, E or L ends, S or U is the whole span.
The IOB and IOE schemes are those of Tjong Kim Sang and Veenstra (1999).
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Scheme = Literal["iob1", "iob2", "ioe2", "bioes", "bilou", "bmes"]
PREFIXES: dict[str, str] = {"iob2": "BI", "iob1": "BI", "ioe2": "IE", "bioes": "BIES", "bilou": "BILU", "bmes": "BMES"}
_ALL_PREFIXES = frozenset("".join(PREFIXES.values()))
_LEAVING_OPEN = ("B", "I", "M")
_CONTINUING = ("I", "M", "E", "L")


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


def fitting_schemes(labels: Sequence[str]) -> list[str]:
    """The schemes that have all of these tags. One with fewer prefixes to spare comes first."""
    fitting = [scheme for scheme in PREFIXES if all(is_tag(scheme, label) for label in labels)]
    return sorted(fitting, key=lambda scheme: len(PREFIXES[scheme]))


def span_pair(labels: Sequence[str]) -> tuple[str, str] | None:
    """Two labels that look like an earlier and a later tag of one span, as `B-PER` and `I-PER` do."""
    tags = {(match[1], match[2]): label for label in labels if (match := re.fullmatch(r"([A-Z])[-_](.+)", label))}
    # Single letters may be anything, unless they are just the tags of a scheme.
    if len(labels) > 2 and any(set(labels) - {"O"} == set(prefixes) for prefixes in PREFIXES.values()):
        tags = {(label, ""): label for label in labels}
    for (prefix, kind), later in tags.items():
        for earlier in _LEAVING_OPEN:
            if prefix in _CONTINUING and earlier != prefix and (earlier, kind) in tags:
                return tags[earlier, kind], later
    return None


def span_types(labels: Sequence[str]) -> list[str]:
    """The types of span that these tags mark, in the order in which they are first met."""
    return list(dict.fromkeys(split_tag(label)[1] for label in labels if label != "O"))


def joins(before: str, after: str) -> bool:
    """Whether the later tag goes on with the span of the earlier one."""
    (left, left_type), (right, right_type) = split_tag(before), split_tag(after)
    return left in _LEAVING_OPEN and right in _CONTINUING and left_type == right_type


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
    if scheme == "ioe2":
        return continues or not is_open
    if right in _CONTINUING:
        return continues
    return not is_open


def spans(tags: Sequence[str]) -> list[Span]:
    """The spans of a tag sequence in any of the schemes. A stray `I-X` opens a span."""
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

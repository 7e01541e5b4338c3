"""YAML text to plain data, with every scalar as it was written and a position for every key."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import Plain
from decispec.spec.source.syntax import MAX_DEPTH, START, ParseError, Position, too_deep

MAX_ALIASED = 1_000_000
_HARMLESS_TAGS = (None, "!", "tag:yaml.org,2002:str")


@dataclass
class Document:
    """What a text holds. `faults` are those that did not stop the reading."""

    data: object = None
    positions: dict[KeyPath, Position] = field(default_factory=dict)
    faults: list[tuple[Fault, Position]] = field(default_factory=list)


def parse_yaml(text: str) -> Document:
    """Neither of ruamel's parsers knows all of YAML, so every text gets both, whatever its size.

    The one in C is 30 times faster, and takes a tab between tokens. Only the pure one takes YAML 1.2's `[a:b]`.
    """
    errors = []
    for is_pure in (False, True):
        try:
            return _Builder(YAML(typ="safe", pure=is_pure).parse(text)).build()
        except (YAMLError, AssertionError, ValueError) as error:
            errors.append(_syntax_error(error))
    raise max(reversed(errors), key=lambda error: error.at)  # the one that read further met the real fault


def _syntax_error(error: Exception) -> ParseError:
    mark = getattr(error, "problem_mark", None)
    cause = getattr(error, "problem", None) or str(error).splitlines()[0]
    return ParseError(
        f"not YAML: {cause}",
        "check the indentation and the brackets, and quote text that holds : # { or *",
        (mark.line + 1, mark.column + 1) if mark else START,
    )


class _Anchored(NamedTuple):
    """What an anchor names, and how many values that expands to."""

    value: object
    size: int


class _Builder:
    """Builds data from YAML events, so that no tag is ever acted on and no alias is expanded unseen."""

    def __init__(self, stream: Iterable[events.Event]) -> None:
        self._events = iter(stream)
        self._document = Document()
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0  # so far, with the aliases expanded
        self._aliased = 0  # those of them that came from aliases

    def build(self) -> Document:
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                if self._document.positions:
                    raise ParseError("a file holds one spec", "remove the second document", _position(event))
                self._document.data = self._value(next(self._events), ())
        return self._document

    def _value(self, event: events.Event, keys: KeyPath) -> object:
        self._document.positions.setdefault(keys, _position(event))
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        assert isinstance(event, events.ScalarEvent | events.CollectionStartEvent)
        if len(keys) > MAX_DEPTH:
            raise too_deep(_position(event))
        if event.tag not in _HARMLESS_TAGS:
            raise ParseError(f"the tag {event.tag} is not supported", "remove it", _position(event))
        values_before = self._values
        self._values += 1
        value: object
        if isinstance(event, events.ScalarEvent):
            is_text = event.style or event.tag
            value = _text(event) if is_text else Plain(event.value)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, (*keys, i)) for i, item in enumerate(self._members())]
        else:
            value = self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._values - values_before)
        return value

    def _members(self) -> Iterator[events.Event]:
        """The first event of each item or key, up to the end of the open list or mapping."""
        for event in self._events:
            if isinstance(event, events.CollectionEndEvent):
                return
            yield event

    def _alias(self, event: events.AliasEvent) -> object:
        at = _position(event)
        if event.anchor not in self._anchors:
            raise ParseError(f"*{event.anchor} refers to no finished anchor", "define it first, or quote the text", at)
        anchored = self._anchors[event.anchor]
        self._values += anchored.size
        self._aliased += anchored.size
        if self._aliased > MAX_ALIASED:
            raise ParseError(f"aliases expand to more than {MAX_ALIASED:,} values", "move large tables to files", at)
        return anchored.value

    def _key(self, event: events.Event) -> str:
        if isinstance(event, events.ScalarEvent):
            return _text(event)
        key = self._alias(event) if isinstance(event, events.AliasEvent) else None
        if not isinstance(key, str):
            raise ParseError("a key must be text", 'quote templates, as in "{label}"', _position(event))
        return str(key)

    def _mapping(self, keys: KeyPath) -> dict[str, object]:
        mapping: dict[str, object] = {}
        positions, may_merge = self._document.positions, True
        for event in self._members():
            key = self._key(event)
            if key == "<<" and getattr(event, "style", None):  # in quotes it is a name like any other
                may_merge = False
            here = (*keys, key)
            if key in mapping:
                earlier_line, _ = positions[here]
                fault = Fault(here, f"the key {key!r} is repeated", f"keep this or line {earlier_line}")
                self._document.faults.append((fault, _position(event)))
            positions[here] = _position(event)
            mapping[key] = self._value(next(self._events), here)
        return _merged(mapping) if may_merge else mapping


def _text(event: events.ScalarEvent) -> str:
    """JSON escapes an emoji as a pair of surrogates, and the parser leaves the two apart."""
    return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _merged(mapping: dict[str, object]) -> dict[str, object]:
    """Applies YAML's merge key `<<`: the mapping's own keys win, then those of the earlier bases."""
    named = mapping.get("<<")
    bases = named if isinstance(named, list) else [named]
    if not all(isinstance(base, dict) for base in bases):
        return mapping
    del mapping["<<"]
    merged: dict[str, object] = {}
    for base in reversed(bases):
        merged.update(base)
    return merged | mapping


def _position(event: events.Event) -> Position:
    return event.start_mark.line + 1, event.start_mark.column + 1

"""YAML, JSON and TOML text to plain data, with every scalar as written and a position for every key."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from decispec.spec.errors import Fault, Finding, KeyPath, Severity, SpecError, dotted
from decispec.spec.fields import Plain
from decispec.spec.source.toml_keys import toml_positions

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_VALUES = 20_000_000
MAX_ALIASED = 1_000_000
_C_PARSER_FROM = 100_000  # characters; the pure parser knows YAML 1.2, and is 30 times slower

Position = tuple[int, int]


@dataclass
class Source:
    """The text that a spec came from. It takes no part in comparing specs."""

    file: str | None = field(default=None, compare=False)
    text: str = field(default="", compare=False, repr=False)
    included: list[Path] = field(default_factory=list, compare=False)

    def parse(self) -> tuple[Any, list[Finding]]:
        """The data, and the faults that did not stop the reading. Raises SpecError on those that do."""
        if self._suffix == "toml":
            return self._toml(), []
        if self._suffix == "json" and (data := self._json()) is not None:
            return data, []
        document = self._yaml(self.text.replace("\t", " ") if self._suffix == "json" else self.text)
        self.__dict__["positions"] = document.positions
        return document.data, document.findings

    @cached_property
    def positions(self) -> Mapping[KeyPath, Position]:
        if self._suffix == "toml":
            return toml_positions(self.text)
        try:
            return self._yaml(self.text.replace("\t", " ")).positions if self.text else {}
        except SpecError:  # the rare JSON that is not YAML
            return {}

    def finding(self, code: str, severity: Severity, fault: Fault, at: Position | None = None) -> Finding:
        prefixes = (fault.keys[:n] for n in range(len(fault.keys), -1, -1))
        at = at or next((self.positions[keys] for keys in prefixes if keys in self.positions), None)
        line, column = at or (None, None)
        text = self._lines[line - 1] if line and line <= len(self._lines) else None
        return Finding(
            code,
            fault.severity or severity,
            fault.message,
            dotted(fault.keys),
            fault.hint,
            fault.witness,
            self.file,
            line,
            column,
            text,
        )

    def refusal(self, message: str, hint: str, at: Position = (1, 1)) -> SpecError:
        return SpecError([self.finding("invalid-spec", "error", Fault((), message, hint), at)])

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def _suffix(self) -> str:
        return (self.file or "").rpartition(".")[2].lower()

    def _json(self) -> Any:
        """None if a key is repeated: the slower reader can say where."""
        repeated = []

        def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            repeated.append(len(result := dict(pairs)) < len(pairs))
            return result

        try:
            data = json.loads(
                self.text, parse_float=Plain, parse_int=Plain, parse_constant=Plain, object_pairs_hook=mapping
            )
        except json.JSONDecodeError as error:
            raise self.refusal(f"not JSON: {error.msg}", "mend the syntax", (error.lineno, error.colno)) from None
        except RecursionError:
            raise self.too_deep() from None
        return None if any(repeated) else data

    def _toml(self) -> Any:
        try:
            return tomllib.loads(self.text, parse_float=Plain)
        except RecursionError:
            raise self.too_deep() from None
        except ValueError as error:
            place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
            at = (int(place[1]), int(place[2])) if place else (len(self._lines), 1)
            raise self.refusal(f"not TOML: {str(error).partition(' (at ')[0]}", "mend the syntax", at) from None

    def too_deep(self, at: Position = (1, 1)) -> SpecError:
        return self.refusal(f"a spec nests at most {MAX_DEPTH} deep", "write a deep hierarchy as edges or as paths", at)

    def _yaml(self, text: str) -> _Document:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            return _Document(self, YAML(typ="safe", pure=len(text) < _C_PARSER_FROM).parse(text))
        except (YAMLError, AssertionError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or str(error).splitlines()[0]
            raise self.refusal(
                f"not YAML: {cause}",
                "check the indentation and the brackets, and quote text that holds : # { or *",
                (mark.line + 1, mark.column + 1) if mark else (1, 1),
            ) from None


class _Document:
    """Builds data from YAML events, so that no tag is ever acted on and no alias is expanded unseen."""

    def __init__(self, source: Source, events: Iterable[Any]) -> None:
        self.source = source
        self.positions: dict[KeyPath, Position] = {}
        self.findings: list[Finding] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = self._aliased = 0
        self._events: Iterator[Any] = iter(events)
        self.data = None
        for event in self._events:
            if _kind(event) == "DocumentStart":
                if self.positions:
                    raise source.refusal("a file holds one spec", "remove the second document", _at(event))
                self.data = self._value(next(self._events), ())

    def _value(self, event: Any, keys: KeyPath) -> Any:
        self.positions.setdefault(keys, _at(event))
        kind, before = _kind(event), self._values
        if kind == "Alias":
            return self._alias(event)
        if len(keys) > MAX_DEPTH:
            raise self.source.too_deep(_at(event))
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.source.refusal(f"the tag {event.tag} is not supported", "remove it", _at(event))
        self._values += 1
        value: Any
        if kind == "Scalar":
            value = event.value if event.style or event.tag else Plain(event.value)
        elif kind == "SequenceStart":
            value = [self._value(item, (*keys, i)) for i, item in enumerate(self._until("SequenceEnd"))]
        else:
            value = self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self._events)) != end:
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self.source.refusal(
                f"*{event.anchor} refers to no finished anchor",
                "define it first, or quote the text",
                _at(event),
            )
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise self.source.refusal(
                f"aliases expand to more than {MAX_ALIASED:,} values",
                "move large tables to files",
                _at(event),
            )
        return value

    def _mapping(self, keys: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self._until("MappingEnd"):
            key = self._alias(event) if _kind(event) == "Alias" else getattr(event, "value", None)
            if not isinstance(key, str):
                raise self.source.refusal("a key must be text", 'quote templates, as in "{label}"', _at(event))
            here = (*keys, key := str(key))
            if key in own:
                fault = Fault(here, f"the key {key!r} is repeated", f"keep this or line {self.positions[here][0]}")
                self.findings.append(self.source.finding("invalid-spec", "error", fault, _at(event)))
            self.positions[here] = _at(event)
            own[key] = self._value(next(self._events), here)
        merged = own.get("<<")
        bases = merged if isinstance(merged, list) else [merged]
        if all(isinstance(base, dict) for base in bases):
            del own["<<"]
            return {key: value for base in (*reversed(bases), own) for key, value in base.items()}
        return own


def _kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")


def _at(event: Any) -> Position:
    return event.start_mark.line + 1, event.start_mark.column + 1

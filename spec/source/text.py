"""A spec's text: it picks the parser, and turns faults into findings with a line and a column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from decispec.spec.errors import Fault, Finding, KeyPath, Severity, SpecError, dotted
from decispec.spec.source.json_parser import parse_json
from decispec.spec.source.syntax import START, ParseError, Position, too_deep
from decispec.spec.source.toml_parser import parse_toml, toml_positions
from decispec.spec.source.yaml_parser import Document, parse_yaml


@dataclass
class Source:
    """The text that a spec came from. It takes no part in comparing specs."""

    file: str | None = field(default=None, compare=False)
    text: str = field(default="", compare=False, repr=False)
    included: list[Path] = field(default_factory=list, compare=False)
    within: KeyPath = field(default=(), compare=False, repr=False)

    def parse(self) -> tuple[Any, list[Finding]]:
        """The data, and the findings that did not stop the reading. Raises SpecError on one that does."""
        try:
            if self._suffix == "toml":
                return parse_toml(self.text), []
            if self._suffix == "json" and (data := parse_json(self.text)) is not None:
                return data, []
            document = self._as_yaml()
        except ParseError as error:
            raise self._refusal(error) from None
        self.positions = document.positions
        return document.data, [self.finding("invalid-spec", "error", fault, at) for fault, at in document.faults]

    @cached_property
    def positions(self) -> Mapping[KeyPath, Position]:
        """For JSON and TOML they take a second, slower reading, so that waits for the first finding."""
        if self._suffix == "toml":
            return toml_positions(self.text)
        try:
            return self._as_yaml().positions if self.text else {}
        except ParseError:  # the rare JSON that is not YAML
            return {}

    def under(self, *keys: str) -> Source:
        """For a part of the spec that is checked by itself: its key paths start below these keys."""
        return replace(self, within=(*self.within, *keys))

    def finding(self, code: str, severity: Severity, fault: Fault, at: Position | None = None) -> Finding:
        line, column = at or self._nearest_position((*self.within, *fault.keys)) or (None, None)
        source_line = self._lines[line - 1] if line and line <= len(self._lines) else None
        return Finding(
            code=code,
            severity=fault.severity or severity,
            message=fault.message,
            path=dotted(fault.keys),
            hint=fault.hint,
            witness=fault.witness,
            file=self.file,
            line=line,
            column=column,
            source_line=source_line,
        )

    def refusal(self, message: str, hint: str, at: Position = START) -> SpecError:
        return self._refusal(ParseError(message, hint, at))

    def too_deep(self, at: Position = START) -> SpecError:
        return self._refusal(too_deep(at))

    def _refusal(self, error: ParseError) -> SpecError:
        return SpecError([self.finding("invalid-spec", "error", error.fault, error.at)])

    def _nearest_position(self, keys: KeyPath) -> Position | None:
        """A key that is missing is reported at the mapping that should hold it."""
        for length in range(len(keys), -1, -1):
            if keys[:length] in self.positions:
                return self.positions[keys[:length]]
        return None

    def _as_yaml(self) -> Document:
        """JSON is YAML, but for the tabs that it allows between tokens."""
        return parse_yaml(self.text.replace("\t", " ") if self._suffix == "json" else self.text)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def _suffix(self) -> str:
        return (self.file or "").rpartition(".")[2].lower()

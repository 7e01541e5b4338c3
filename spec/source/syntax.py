"""What the parsers of YAML, JSON and TOML share: limits, positions and one kind of error."""

from __future__ import annotations

from decispec.spec.errors import Fault

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_VALUES = 20_000_000

Position = tuple[int, int]  # line and column, both from 1
START: Position = (1, 1)


class ParseError(Exception):
    """A fault that stops the reading, and where it stands."""

    def __init__(self, message: str, hint: str, at: Position = START) -> None:
        super().__init__(message, hint, at)
        self.fault = Fault((), message, hint)
        self.at = at


def too_deep(at: Position = START) -> ParseError:
    return ParseError(f"a spec nests at most {MAX_DEPTH} deep", "write a deep hierarchy as edges or as paths", at)

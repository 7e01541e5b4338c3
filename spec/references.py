"""The checks that sections make of their references: unknown names, wrong shapes, keys that would do nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from decispec.spec.errors import Fault, KeyPath, listing, suggest
from decispec.spec.fields import Vector, entries
from decispec.spec.kinds import Kind

Faults = Iterator[Fault]
_MOST_FAULTS = 20  # of one list or table


class Axis(NamedTuple):
    """The names along one side of a table, and what each of them is."""

    names: Sequence[str]
    what: str


def repeats(at: KeyPath, names: Iterable[str]) -> Faults:
    seen = set()
    for i, name in enumerate(names):
        if name in seen:
            yield Fault((*at, i), f"{name!r} is listed twice", "remove or rename one")
        seen.add(name)


def unknown(at: KeyPath, name: str, known: Collection[str], what: str = "label") -> Faults:
    if name not in known:
        yield Fault(at, f"unknown {what} {name!r}", suggest(name, known))


def one_each(at: KeyPath, vector: object, names: Sequence[str], what: str = "label") -> Faults:
    """A list or a mapping has exactly one entry for each name."""
    if isinstance(vector, Mapping):
        known = dict.fromkeys(names)
        strangers = [name for name in vector if name not in known]
        for name in strangers[:_MOST_FAULTS]:
            yield from unknown((*at, name), name, known, what)
        if missing := [name for name in known if name not in vector]:
            yield Fault(at, f"no entry for the {what} {listing(missing)}", f"give one for every {what}")
    elif isinstance(vector, tuple) and len(vector) != len(names):
        yield Fault(
            at,
            f"expected {len(names)} entries, one for each {what}, found {len(vector)}",
            f"give them in the order {listing(names)}",
        )


def grid(at: KeyPath, table: Vector[object], down: Axis, across: Axis) -> Faults:
    """A table has exactly one cell for each pair of names."""
    yield from one_each(at, table, *down)
    in_rows = [fault for key, row in entries(table) for fault in one_each((*at, key), row, *across)]
    yield from in_rows[:_MOST_FAULTS]


def idle(at: KeyPath, why: str) -> Fault:
    """A key that would do nothing where it stands."""
    return Fault(at, f"`{at[-1]}` {why}", "remove it")


def needs_one_of(at: KeyPath, limit: Kind, *keys: str) -> Faults:
    if all(getattr(limit, key) in (None, ()) for key in keys):
        yield Fault(at, f"this {limit.kind} restricts nothing", f"give one of {listing(keys)}")

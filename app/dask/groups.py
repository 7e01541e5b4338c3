"""Which task decides which rows under batch limits. Rows that share a limit meet where most of them are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from decispec.solver.arrays import Ints
from decispec.solver.batch.groups import Batch
from decispec.solver.rows import Rows
from decispec.solver.scores.inputs import read_texts
from decispec.spec.model import Spec
from decispec.spec.texts import Texts

Key = tuple[str, ...]  # the values of all the inputs that limits are `per`

_MOST_HOMES = 64  # for rows that are scattered over many partitions, each of which sends a piece to every home


def _grouping_inputs(spec: Spec) -> list[str]:
    """Empty if some limit links all the rows."""
    if not all(limit.per for limit in spec.batch):
        return []
    return sorted({name for limit in spec.batch for name in limit.per})


def places_by_key(spec: Spec, rows: Rows) -> dict[Key, Ints]:
    names, size = _grouping_inputs(spec), len(rows.scores)
    numbers = {name: rows.inputs[name] for name in names if name not in spec.text_inputs}
    texts = {name: read_texts(spec, name, rows.inputs[name], size) for name in names if name in spec.text_inputs}
    batch = Batch(spec, np.arange(size), numbers, texts)
    return {tuple(batch.group_at(places[0], names).values()): places for places in batch.groups(names)}


def _linked(spec: Spec, keys: Sequence[Key]) -> list[list[Key]]:
    """The sets of keys that share no limit with each other. Each key stands as one row of a batch."""
    if not keys:
        return []
    texts = {}
    for at, name in enumerate(_grouping_inputs(spec)):
        codes: dict[str, int] = {}
        texts[name] = Texts(np.array([codes.setdefault(key[at], len(codes)) for key in keys]), list(codes))
    return [[keys[at] for at in part] for part in Batch(spec, np.arange(len(keys)), {}, texts).linked_parts()]


def homes_of(spec: Spec, counts: Sequence[Mapping[Key, int]]) -> dict[Key, int]:
    """The partition that decides each key's rows, from how many of them each partition has."""
    holders: dict[Key, dict[int, int]] = {}
    for partition, own in enumerate(counts):
        for key, count in own.items():
            holders.setdefault(key, {})[partition] = count
    homes: dict[Key, int] = {}
    loads = Counter[int]()
    for keys in _linked(spec, list(holders)):
        held = Counter[int]()
        for key in keys:
            held.update(holders[key])
        _, home = min((loads[partition] - held[partition], partition) for partition in sorted(held)[:_MOST_HOMES])
        loads[home] += held.total()
        homes |= dict.fromkeys(keys, home)
    return homes

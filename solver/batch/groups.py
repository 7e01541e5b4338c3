"""The rows of a batch, and how its limits group them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.rows import Inputs
from decispec.solver.scores.inputs import as_text
from decispec.spec.arithmetic import evaluate, with_params
from decispec.spec.model import Spec
from decispec.spec.texts import Texts

Group = Mapping[str, str]  # the value of each input that its rows agree on


def worded(group: Group) -> str:
    return ", ".join(f"{name} = {value}" for name, value in group.items())


def split_by(codes: Ints) -> list[Ints]:
    """The places that hold each code, in the order of their first places."""
    if not len(codes) or (codes == codes[0]).all():
        return [np.arange(len(codes))]
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # narrow types sort by radix
    parts = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return sorted(parts, key=lambda part: part[0])


@dataclass(frozen=True)
class Batch:
    """Rows that passed the screen, in the order in which ties are served."""

    spec: Spec
    rows: Ints  # (rows,): the place of each among the rows that came in
    numbers: Inputs  # and the probabilities, if a limit reads them
    texts: Mapping[str, Texts]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Ints | Mask) -> Batch:
        numbers = {name: values[places] for name, values in self.numbers.items()}
        texts = {name: values.take(places) for name, values in self.texts.items()}
        return Batch(self.spec, self.rows[places], numbers, texts)

    def values(self, cell: float | str) -> Floats:
        """(rows,)"""
        return np.broadcast_to(evaluate(with_params(cell, self.spec.params), self.numbers), len(self))

    def codes(self, names: Sequence[str]) -> Ints:
        """(rows,): the same number for the rows that agree on these inputs."""
        codes: Ints = np.zeros(len(self), np.int64)
        for name in names:
            own = self.texts[name].codes if name in self.texts else _numbered(self.numbers[name])
            codes = codes * (own.max(initial=0) + 1) + own
            if codes.max(initial=0) > len(self) << 10:  # so that the next product cannot overflow
                codes = _numbered(codes)
        return codes

    def groups(self, names: Sequence[str]) -> list[Ints]:
        return split_by(self.codes(names))

    def group_at(self, place: int, names: Sequence[str]) -> Group:
        return {
            name: self.texts[name].at(place) if name in self.texts else as_text(self.numbers[name][place])
            for name in names
        }

    def linked_parts(self) -> list[Ints]:
        """The sets of rows that share no limit with each other."""
        groupings = {frozenset(limit.per) for limit in self.spec.batch}
        coarsest = [sorted(each) for each in groupings if not any(other < each for other in groupings)]
        if len(coarsest) == 1:
            return self.groups(coarsest[0])
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        # Each group is a node, and a row links its own group under each grouping to that under the first.
        nodes = np.array([_numbered(self.codes(names)) + i * len(self) for i, names in enumerate(coarsest)])
        ends = np.broadcast_to(nodes[0], nodes.shape).ravel(), nodes.ravel()
        links = coo_array((np.ones(nodes.size, bool), ends), shape=(nodes.size, nodes.size))
        return split_by(connected_components(links, directed=False)[1][nodes[0]])

    def uneven_groups(self) -> Iterator[tuple[Ints, int, str]]:
        """Where a limit that is read from the inputs is not one number: the places, the first that differs, and why."""
        for i, limit in enumerate(self.spec.batch):
            for key, size in limit.sizes.items():
                values = self.values(size)
                for places in self.groups(limit.per) if isinstance(size, str) and len(self) else ():
                    if (differs := values[places] != values[places[0]]).any():
                        odd = int(places[differs.argmax()])
                        where = f"where {worded(self.group_at(odd, limit.per))}" if limit.per else "in the batch"
                        found = f"{size!r} is both {values[places[0]]:.12g} and {values[odd]:.12g} {where}"
                        yield places, odd, f"the {key} of {limit.title(i)!r} must be one number, and {found}"


def _numbered(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]

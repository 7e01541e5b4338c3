"""A hierarchy as arrays, and the ways to write one. Nothing here recurses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from decispec.spec.errors import Fault, listing, suggest
from decispec.spec.fields import is_null, to_label

MAX_EDGES = 5_000_000
_MOST_STRAYS = 20  # labels that are no leaves; each hint searches the leaves
Edges = Sequence[tuple[str, str]]


def _require_one_root(tops: Iterable[object]) -> None:
    """A second root with no children would leave no trace in the edges."""
    roots = list(dict.fromkeys(map(str, tops)))
    if len(roots) > 1:
        raise ValueError(f"there are {len(roots)} roots: {listing(roots)}; put them under one common root")


def edges_from(written: object, labels: object) -> object:
    """Rewrite a nested mapping or a list of paths as edges. Anything else is returned as it is."""
    if isinstance(written, Mapping):
        _require_one_root(written)
        return _nested_edges(written)
    if isinstance(written, list | tuple) and written and all(isinstance(path, str) for path in written):
        _require_one_root(_steps(path)[0] for path in written)
        label_names = set(map(str, labels)) if isinstance(labels, list | tuple) else set()
        return _path_edges(written, label_names)
    return written


def _nested_edges(tree: Mapping[object, object]) -> list[tuple[str, str]]:
    """Depth first, in the order of writing."""
    edges: list[tuple[str, str]] = []
    pending: list[tuple[str | None, object]] = [(None, tree)]  # a parent, and what is written below it
    for _ in range(MAX_EDGES):
        if not pending:
            return edges
        parent, below = pending.pop()
        if isinstance(below, list | tuple):
            pending += [(parent, item) for item in reversed(below)]
        elif isinstance(below, Mapping) and len(below) != 1:
            pending += [(parent, {name: rest}) for name, rest in reversed(list(below.items()))]
        else:
            name, rest = next(iter(below.items())) if isinstance(below, Mapping) else (below, None)
            if parent is not None:
                edges.append((parent, to_label(name)))
            if not is_null(rest):
                pending.append((to_label(name), rest))
    raise ValueError(f"a hierarchy has at most {MAX_EDGES:,} edges")


def _steps(path: str) -> list[str]:
    return [step.strip() for step in path.strip("/").split("/")]


def _path_edges(paths: Sequence[str], labels: set[str]) -> list[tuple[str, str]]:
    """A node is named by its whole path, or by its last step where `labels` does so unambiguously."""
    parents: dict[str, str] = {}
    for path in paths:
        steps = _steps(path)
        if not all(steps):
            raise ValueError(f"the path {path!r} has an empty step")
        node = steps[0]
        for step in steps[1:]:
            parents[f"{node}/{step}"] = node
            node = f"{node}/{step}"
    inner = set(parents.values())
    short = {node: node.rpartition("/")[2] for node in parents if node not in inner}
    uses = Counter(short.values())
    names = {node: name for node, name in short.items() if uses[name] == 1 and name in labels}
    return [(parent, names.get(node, node)) for node, parent in parents.items()]


def tree_faults(edges: Edges, labels: Sequence[str]) -> Iterator[Fault]:
    """Whatever keeps the edges from being one tree whose leaves are the labels."""
    at = ("output", "edges")
    parents: dict[str, str] = {}
    for i, (parent, child) in enumerate(edges):
        if parents.get(child) == parent:
            yield Fault((*at, i), f"the edge from {parent!r} to {child!r} is given twice", "remove one")
        elif child in parents:
            yield Fault(
                (*at, i),
                f"{child!r} has two parents, {parents[child]!r} and {parent!r}",
                "keep one; for two nodes with one name, write the hierarchy as paths",
            )
        parents.setdefault(child, parent)
    inner = dict.fromkeys(parent for parent, _ in edges)
    roots = [node for node in inner if node not in parents]
    if len(roots) > 1:
        yield Fault(at, f"there are {len(roots)} roots: {listing(roots)}", "put them under one common root")
    if cycle := _cycle(parents):
        yield Fault(at, f"the edges form a cycle through {listing(cycle)}", "remove one edge of the cycle")
    leaves = dict.fromkeys(node for node in parents if node not in inner)
    strays = [(i, label) for i, label in enumerate(labels) if label not in leaves]
    for i, label in strays[:_MOST_STRAYS]:
        what = "an inner node" if label in inner else "not in the hierarchy"
        hint = "remove its column, or add a leaf under it for that class" if label in inner else suggest(label, leaves)
        yield Fault(("output", "labels", i), f"{label!r} is {what}; labels are leaves", hint)
    scored = set(labels)
    if unscored := [leaf for leaf in leaves if leaf not in scored]:
        yield Fault(
            ("output", "labels"),
            f"these leaves have no score column: {listing(unscored)}",
            "add them to `labels`, or remove them from `edges`",
        )


def _cycle(parents: Mapping[str, str]) -> list[str]:
    """The nodes of one cycle, or none. Each node is climbed from once."""
    cleared: set[str] = set()
    for node in parents:
        trail: dict[str, int] = {}  # the step at which this climb met each node
        while node in parents and node not in cleared:
            if node in trail:
                return list(trail)[trail[node] :]
            trail[node] = len(trail)
            node = parents[node]
        cleared.update(trail)
    return []


class Taxonomy:
    """A tree as lists that are indexed by node.

    Nodes are numbered leaves first, in column order, then as first met in the edges. The root's parent is -1.
    `depth` counts the edges up to the root, and `height` those down to the furthest leaf.
    """

    def __init__(self, edges: Edges, labels: Sequence[str]) -> None:
        self.names = tuple(dict.fromkeys(chain(labels, chain.from_iterable(edges))))
        self.index = {name: i for i, name in enumerate(self.names)}
        self.leaves = len(labels)
        self.parent = [-1] * len(self.names)
        self.children: list[list[int]] = [[] for _ in self.names]
        for parent, child in edges:
            self.parent[self.index[child]] = self.index[parent]
            self.children[self.index[parent]].append(self.index[child])
        self.root = self.parent.index(-1)

        self.preorder: list[int] = []
        self.depth = [0] * len(self.names)
        pending = [self.root]
        while pending:
            node = pending.pop()
            self.preorder.append(node)
            pending += reversed(self.children[node])
            if node != self.root:
                self.depth[node] = self.depth[self.parent[node]] + 1

        self.height = [0] * len(self.names)
        self.leaves_under = [int(node < self.leaves) for node in range(len(self.names))]
        for node in reversed(self.preorder[1:]):
            above = self.parent[node]
            self.height[above] = max(self.height[above], self.height[node] + 1)
            self.leaves_under[above] += self.leaves_under[node]

    def lineage(self, node: int) -> list[int]:
        """The node and its ancestors, up to the root."""
        path = [node]
        while path[-1] != self.root:
            path.append(self.parent[path[-1]])
        return path

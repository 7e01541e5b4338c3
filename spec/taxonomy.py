"""A hierarchy as arrays, and the ways to write one. Nothing here recurses."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from decispec.spec.errors import Fault, listing, suggest
from decispec.spec.fields import is_null, to_label

MAX_EDGES = 5_000_000
_MOST_STRAYS = 20  # labels that are no leaves; each hint searches the leaves
ARROW = " > "
_ONE_ROOT = "put them under one common root, or add `root: NAME` under `output`"
Edges = Sequence[tuple[str, str]]


def edges_from(written: object, labels: object, root: object = None) -> object:
    """Rewrite a nested mapping or a list of paths as edges, under any `root`. What is malformed is left as it is."""
    above = None if is_null(root) else to_label(root)
    if isinstance(written, Mapping):
        return rooted(_nested_edges(written), map(to_label, written), above)
    if not isinstance(written, list | tuple) or not written:
        return written
    if all(isinstance(path, str) for path in written):
        label_names = set(map(str, labels)) if isinstance(labels, list | tuple) else set()
        joint = joint_of(written, has_root=above is not None)
        tops = [steps_of(path, joint)[0] for path in written]
        return rooted(_path_edges(written, joint, label_names), tops, above)
    if above is not None and all(isinstance(edge, list | tuple) and len(edge) == 2 for edge in written):
        edges = [(to_label(parent), to_label(child)) for parent, child in written]
        return rooted(edges, tops_of(edges), above)
    return written


def tops_of(edges: Edges) -> list[str]:
    """The parents that are no children."""
    children = {child for _, child in edges}
    return [parent for parent in dict.fromkeys(parent for parent, _ in edges) if parent not in children]


def rooted(edges: Edges, tops: Iterable[str], root: str | None) -> Edges:
    """With `root` above the tops. They are given apart, since one with no children leaves no trace in the edges."""
    tops = list(dict.fromkeys(tops))
    if root is None and len(tops) > 1:
        raise ValueError(f"there are {len(tops)} roots: {listing(tops)}; {_ONE_ROOT}")
    if tops and not edges and root in (None, tops[0]):
        raise ValueError(f"there is nothing below the root {tops[0]!r}")
    if root is None or tops == [root]:  # a spec that was saved has its root among its edges
        return edges
    if root in tops or any(root in edge for edge in edges):
        raise ValueError(f"the root {root!r} is a node of the hierarchy already; give `root` a new name")
    return [*edges, *((root, top) for top in tops)]  # last, so that a fault's index is that of the edge as written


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


def steps_of(path: str, joint: str) -> list[str]:
    steps = re.split(r"(?<!\S)>(?!\S)", path) if joint == ARROW else path.strip("/").split("/")
    return [step.strip() for step in steps]


def joint_of(paths: Sequence[str], has_root: bool) -> str:
    """What stands between the steps. An arrow does, unless it is part of a name, as in `all/age > 60`."""

    def has_one_top(joint: str) -> bool:
        return len({steps_of(path, joint)[0] for path in paths}) == 1

    if not any(len(steps_of(path, ARROW)) > 1 for path in paths):
        return "/"
    return "/" if not has_root and has_one_top("/") and not has_one_top(ARROW) else ARROW


def _path_edges(paths: Sequence[str], joint: str, labels: set[str]) -> list[tuple[str, str]]:
    """A node is named by its whole path, or by its last step where `labels` does so unambiguously."""
    parents: dict[str, str] = {}
    for path in paths:
        steps = steps_of(path, joint)
        if not all(steps):
            raise ValueError(f"the path {path!r} has an empty step")
        node = steps[0]
        for step in steps[1:]:
            parents[node + joint + step] = node
            node += joint + step
    inner = set(parents.values())
    short = {node: node.rpartition(joint)[2] for node in parents if node not in inner}
    uses = Counter(short.values())
    uses.update({steps_of(path, joint)[0] for path in paths})  # a top has no longer name to go by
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
                "keep one; for two nodes with one name, write the hierarchy as paths; for a sigmoid on each node, "
                "declare `marginals` or `log_odds` with `over: nodes`, and `predict: node_set`",
            )
        parents.setdefault(child, parent)
    yield from graph_faults(edges, labels)


def graph_faults(edges: Edges, labels: Sequence[str]) -> Iterator[Fault]:
    """Whatever keeps the edges from leading from one root down to the labels."""
    at = ("output", "edges")
    inner = dict.fromkeys(parent for parent, _ in edges)
    roots = tops_of(edges)
    if len(roots) > 1:
        yield Fault(at, f"there are {len(roots)} roots: {listing(roots)}", _ONE_ROOT)
    if cycle := _cycle(edges):
        yield Fault(at, f"the edges form a cycle through {listing(cycle)}", "remove one edge of the cycle")
    leaves = dict.fromkeys(child for _, child in edges if child not in inner)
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


def _cycle(edges: Edges) -> list[str]:
    """The nodes of one cycle, or none."""
    sorter = TopologicalSorter[str]()
    for parent, child in edges:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        return list(reversed(error.args[1][1:]))
    return []


class Graph:
    """Nodes that may have several parents. They are numbered leaves first, in column order, then as first met."""

    def __init__(self, edges: Edges, labels: Sequence[str]) -> None:
        self.names = tuple(dict.fromkeys(chain(labels, chain.from_iterable(edges))))
        self.index = {name: i for i, name in enumerate(self.names)}
        self.parents: list[list[int]] = [[] for _ in self.names]
        for parent, child in dict.fromkeys(edges):
            self.parents[self.index[child]].append(self.index[parent])
        self.root = self.parents.index([])

    @property
    def top_down(self) -> list[int]:
        """Each node comes after all of its parents."""
        return list(TopologicalSorter(dict(enumerate(self.parents))).static_order())

    def closure(self, nodes: Iterable[int]) -> set[int]:
        """The nodes, their ancestors and the root."""
        found, pending = {self.root}, list(nodes)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += self.parents[node]
        return found


class Taxonomy:
    """A tree as lists that are indexed by the nodes of its graph.

    The root's parent is -1. `depth` counts the edges up to the root, and `height` those down to the furthest leaf.
    """

    def __init__(self, graph: Graph, edges: Edges, leaves: int) -> None:
        self.names, self.index, self.root, self.leaves = graph.names, graph.index, graph.root, leaves
        self.parent = [-1] * len(self.names)
        self.children: list[list[int]] = [[] for _ in self.names]
        for parent, child in edges:
            self.parent[self.index[child]] = self.index[parent]
            self.children[self.index[parent]].append(self.index[child])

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

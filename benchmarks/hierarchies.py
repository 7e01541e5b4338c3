"""Hierarchies: speed beside the dense product, and growth with the size of the tree.

python benchmarks/hierarchies.py [EDGES.csv LABELS.txt LOGITS.npy]
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from harness import Race, decoder, decoding, rng, seconds, softmax
from threadpoolctl import threadpool_limits

METRICS = {"hF1 sets": ("node_set", "hf_beta"), "Wu-Palmer nodes": ("node", "wu_palmer")}


def random_tree(leaves):
    """Uneven, with 0.39 inner nodes for each leaf: 608 leaves give 843 nodes."""
    random, inner = rng(), round(leaves * 235 / 608)
    edges = [[f"n{random.integers(i // 3, i)}", f"n{i}"] for i in range(1, inner)]
    childless = sorted({child for _, child in edges} - {parent for parent, _ in edges})
    parents = childless + [f"n{i}" for i in random.integers(inner // 20, inner, leaves - len(childless))]
    labels = [f"leaf{i}" for i in range(leaves)]
    return {"edges": edges + [list(edge) for edge in zip(parents, labels, strict=True)], "labels": labels}


def tree_decoder(tree, predict, loss):
    return decoder({"kind": "probabilities"}, {"kind": "hierarchy", **tree, "predict": predict}, {"kind": loss})


def against_dense(metric, rows, tree=None, logits=None):
    tree = tree or random_tree(608)
    ours = tree_decoder(tree, *METRICS[metric])
    leaves = len(ours.spec.output.labels)
    p = softmax(rng().normal(size=(rows, leaves)) * 4 if logits is None else np.resize(logits, (rows, leaves)))
    matrix = tree_decoder(tree, "node", "wu_palmer").risks(np.eye(leaves)).T.copy()
    return decoding(ours, p), lambda: (p @ matrix.T).argmin(1)


def random_graph(nodes):
    """Each node has one parent or two, among those that came well before it."""
    random = rng()
    edges = [[f"n{above}", f"n{i}"] for i in range(1, nodes) for above in np.unique(random.integers(0, i // 3 + 1, 2))]
    return {"edges": edges, "labels": sorted({child for _, child in edges} - {parent for parent, _ in edges})}


def graph_decoder(graph):
    output = {"kind": "hierarchy", **graph, "predict": "node_set"}
    return decoder({"kind": "marginals", "over": "nodes"}, output, {"kind": "hamming"})


def against_implications(rows):
    """Uniform scores know nothing of the edges, so most nodes are left to the cut."""
    graph = random_graph(30_000)
    ours, p = graph_decoder(graph), rng().random((rows, 30_000))
    p[:, ours.names.index("n0")] = 1
    rules = [{"kind": "implies", "if": child, "then": parent} for parent, child in graph["edges"]]
    output = {"kind": "subset", "labels": ours.names, "constraints": rules}
    peer = decoder({"kind": "marginals"}, output, {"kind": "hamming"}, "cpsat")
    return decoding(ours, p), decoding(peer, p)


RACES = [
    Race(f"{name}, 843 nodes", "numpy `(P @ L.T).argmin(1)`", 10_000, partial(against_dense, name)) for name in METRICS
] + [Race("sigmoids on a DAG of 30,000 nodes", "a `subset` with `implies`, on CP-SAT", 10, against_implications, 1)]


def graph_growth():
    print("| Nodes | Edges | Set-up | A row | For each edge |\n| ---: | ---: | ---: | ---: | ---: |")
    for nodes in (3000, 30_000, 300_000):
        graph, p, started = random_graph(nodes), rng().random((5, nodes)), time.perf_counter()
        ours, edges = graph_decoder(graph), len(graph["edges"])
        set_up, taken = time.perf_counter() - started, seconds(decoding(ours, p))[0] / len(p)
        print(f"| {nodes:,} | {edges:,} | {set_up:.2f} s | {taken * 1e3:.1f} ms | {taken / edges * 1e9:.0f} ns |")


def growth():
    print("| Leaves | Metric | Set-up | A row | Peak memory in decoding |\n| ---: | --- | ---: | ---: | ---: |")
    for leaves in (1000, 10_000, 100_000):
        tree, p = random_tree(leaves), softmax(rng().normal(size=(20, leaves)) * 4)
        for metric, kinds in METRICS.items():
            started = time.perf_counter()
            ours = tree_decoder(tree, *kinds)
            set_up, (taken,) = time.perf_counter() - started, seconds(decoding(ours, p), budget=0.3)
            tracemalloc.start()
            ours.decode(p[:1])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"| {leaves:,} | {metric} | {set_up:.2f} s | {taken / len(p) * 1e6:,.0f} µs | {peak / 1e6:.2f} MB |")


def on_real_scores(edges, labels, logits):
    for metric in METRICS:
        tree = {"edges": {"file": edges}, "labels": {"file": labels}}
        ours, peer = seconds(*against_dense(metric, 10_000, tree, np.load(logits).astype(float)))
        print(f"{metric}: {10_000 / ours:,.0f} rows a second, {peer / ours:.1f}x the dense product")


if __name__ == "__main__":
    with threadpool_limits(1):
        on_real_scores(*sys.argv[1:]) if sys.argv[1:] else growth()

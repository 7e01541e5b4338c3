"""Growth: what ten times the size costs, in time and in memory.

python benchmarks/growth.py [WORD ...]
"""

import contextlib
import io
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from files import FOLDER
from harness import decoder, names, rng, seconds, softmax
from hierarchies import random_tree, tree_decoder
from structures import tags
from threadpoolctl import threadpool_limits

import decispec
from decispec.cli.main import run

RANKS = 5
ROWS = 50
HAMMING = {"kind": "hamming"}


def ranking(ours, scores):
    return lambda: [result.indices for result in ours.top(scores, RANKS)]


def top_sets(labels, loss=HAMMING, constraints=()):
    output = {"kind": "subset", "labels": names(labels), "constraints": constraints}
    return ranking(decoder({"kind": "marginals", "assume": "independent"}, output, loss), rng().random((1, labels)))


def top_node_sets(nodes):
    output = {"kind": "hierarchy", **random_tree(round(nodes * 608 / 843)), "predict": "node_set"}
    ours = decoder({"kind": "marginals", "over": "nodes"}, output, HAMMING)
    p = rng().random((1, len(ours.names)))
    p[:, ours.names.index("n0")] = 1
    return ranking(ours, p)


def top_hf1_sets(leaves):
    return ranking(
        tree_decoder(random_tree(leaves), "node_set", "hf_beta"), softmax(rng().normal(size=(1, leaves)) * 4)
    )


def top_tags(length, loss=HAMMING):
    ours = decoder(
        {"kind": "logits", "assume": "independent"}, {"kind": "sequence", "labels": tags(9), "scheme": "iob2"}, loss
    )
    return ranking(ours, rng().normal(size=(1, length, 9)) * 2)


def top_paths(length):
    scores = {"kind": "potentials", "transitions": rng().normal(size=(9, 9))}
    ours = decoder(scores, {"kind": "sequence", "labels": names(9)}, {"kind": "zero_one"})
    return ranking(ours, rng().normal(size=(1, length, 9)) * 2)


def top_spans(overlap, length):
    ours = decoder({"kind": "log_odds"}, {"kind": "spans", "labels": names(4), "overlap": overlap}, HAMMING)
    return ranking(ours, rng().normal(-6, 2, (1, length, 30, 4)))


def choice(labels, **rest):
    output = {"kind": "choice", "labels": names(labels)}
    return {"decispec": 1, "scores": {"kind": "probabilities"}, "output": output, "loss": {"kind": "zero_one"}, **rest}


def subset(labels, constraints=(), **rest):
    output = {"kind": "subset", "labels": names(labels), "constraints": constraints}
    return {"decispec": 1, "scores": {"kind": "marginals"}, "output": output, "loss": HAMMING, **rest}


def checking(spec, deployed, labels):
    return partial(decispec.check, spec(labels, deployed=deployed))


def checking_triage(labels):
    costs, actions = rng().random((3, labels)).round(3), ["keep", "review", "drop"]
    cheapest = {label: actions[at] for label, at in zip(names(labels), costs.argmin(0), strict=True)}
    spec = choice(labels, deployed={"kind": "argmax", "actions": cheapest})
    spec["output"]["actions"], spec["loss"] = actions, {"kind": "matrix", "rows": "actions", "values": costs.tolist()}
    return partial(decispec.check, spec)


def evaluating_choices(labels):
    p = softmax(rng().normal(size=(ROWS, labels)) * 4)
    return partial(decispec.evaluate, choice(labels), p, rng().choice(names(labels), ROWS))


def evaluating_sets(labels):
    p = rng().random((ROWS, labels))
    return partial(decispec.evaluate, subset(labels), p, p > np.roll(p, 1, 0))


def decoding_file(suffix, columns):
    spec, source, output = (
        Path(FOLDER.name, name) for name in (f"{columns}.json", f"{columns}{suffix}", "decided.csv")
    )
    decispec.Spec.model_validate(choice(columns)).save(spec)
    p = softmax(rng().normal(size=(ROWS, columns)))
    if suffix == ".csv":
        np.savetxt(source, p, "%.9g", ",", header=",".join(names(columns)), comments="")
    else:
        np.savez(source, scores=p)

    def call():
        with contextlib.redirect_stderr(io.StringIO()):
            assert run(["decode", str(spec), str(source), "-o", str(output), "--jobs", "1"]) == 0

    return call


AT_MOST_TEN = [{"kind": "count", "max": 10}]
IMPLICATIONS = [{"kind": "implies", "if": f"c{i}", "then": f"c{i + 20}"} for i in range(20)]
WORK = [
    ("`top`, label sets", "labels", 3000, top_sets),
    ("`top`, sets of at most ten", "labels", 3000, partial(top_sets, constraints=AT_MOST_TEN)),
    ("`top`, sets under 20 implications", "labels", 3000, partial(top_sets, constraints=IMPLICATIONS)),
    ("`top`, F1 sets", "labels", 1000, partial(top_sets, loss={"kind": "f_beta", "empty": 1})),
    ("`top`, node sets", "nodes", 3000, top_node_sets),
    ("`top`, hF1 sets", "leaves", 1000, top_hf1_sets),
    ("`top`, IOB2 tags", "positions", 1000, top_tags),
    ("`top`, entities", "positions", 1000, partial(top_tags, loss={"kind": "spans"})),
    ("`top`, a CRF", "positions", 1000, top_paths),
    ("`top`, flat spans up to 30 wide", "words", 384, partial(top_spans, "none")),
    ("`top`, nested spans up to 30 wide", "words", 384, partial(top_spans, "nested")),
    ("`check`, a deployed `argmax`", "labels", 3000, partial(checking, choice, {"kind": "argmax"})),
    ("`check`, an `argmax` to three actions", "labels", 3000, checking_triage),
    ("`check`, a deployed `threshold`", "labels", 3000, partial(checking, subset, {"kind": "threshold", "at": 0.4})),
    ("`evaluate`, a choice", "labels", 3000, evaluating_choices),
    ("`evaluate`, label sets", "labels", 3000, evaluating_sets),
    ("`decode`, .csv", "columns", 10_000, partial(decoding_file, ".csv")),
    ("`decode`, .npz", "columns", 10_000, partial(decoding_file, ".npz")),
]


def peak_memory(call):
    """Python's and numpy's."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(words=()):
    print("| Work | Size | Time | At 10x | Growth | Memory at 10x | Growth |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name, unit, size, make in WORK:
        if not words or any(word in name for word in words):
            make(size)()  # loads what it needs
            calls = make(size), make(10 * size)
            (short, long), (small, large) = seconds(*calls, budget=5), map(peak_memory, calls)
            times = f"{short * 1e3:,.0f} ms | {long * 1e3:,.0f} ms | {long / short:.1f}x"
            print(f"| {name} | {size:,} {unit} | {times} | {large / 1e6:,.0f} MB | {large / small:.1f}x |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])

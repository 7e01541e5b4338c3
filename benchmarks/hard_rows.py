"""Rows whose side constraints bind, so that no kernel settles them at once."""

import time
from functools import partial

import numpy as np
from harness import Race, decoder, decoding, names, rng, softmax
from scipy.optimize import linear_sum_assignment

SEEDS = 10
PATIENCE = 10  # seconds for a row


def random_arcs(random, words):
    return random.normal(size=(words + 1, words + 1))


def parser_arcs(random, words):
    """A parser's logits: they favour near heads, and a projective tree in which some words have many children."""
    places = np.arange(words + 1)
    logits = random.normal(size=(words + 1, words + 1)) * 1.5 - np.log1p(np.abs(places[:, None] - places))

    def attach(first, end, head):
        """Cut the words into phrases, each of which hangs from the head."""
        while first < end:
            last = end if head == 0 else random.integers(first, end) + 1
            word = random.integers(first, last)
            logits[word, head] += 6
            attach(first, word, word)
            attach(word + 1, last, word)
            first = last

    attach(1, words + 1, 0)
    return logits


def confident_arcs(random, words):
    """Probabilities, most of them next to 0, so that many trees nearly tie."""
    return softmax(3 * parser_arcs(random, words))


def popular_arcs(random, words):
    """All words prefer the same few heads."""
    return random_arcs(random, words) + 2 * random.normal(size=words + 1)


def binary_tree(arcs, seed, engine="auto", words=40):
    rule = {"kind": "count", "per": "head", "max": 2}
    output = {"kind": "tree", "projective": True, "roots": "one", "constraints": [rule]}
    return decoder({"kind": "utilities"}, output, engine=engine), arcs(np.random.default_rng(seed), words)[None]


def labelled_tree(arcs, seed, engine="auto", words=40):
    """The kernel holds the first rule, and the others get prices."""
    random, labels = np.random.default_rng(seed), names(4)
    rules = [
        {"kind": "count", "per": "head", "max": 2},
        {"kind": "count", "per": "head", "of": labels[:1], "max": 1},
        {"kind": "count", "of": labels[1:2], "max": 3},
    ]
    output = {"kind": "tree", "labels": labels, "projective": True, "roots": "one", "constraints": rules}
    scores = arcs(random, words)[..., None] + random.normal(size=(words + 1, words + 1, len(labels)))
    return decoder({"kind": "utilities"}, output, engine=engine), scores[None]


def random_pairs(random, size):
    return random.random((size, size))


def tracker_pairs(random, size):
    """The distances from points in a plane to where they are seen next."""
    before = random.random((size, 2)) * 100
    after = random.permutation(before + random.normal(size=(size, 2)) * 3)
    return np.linalg.norm(before[:, None] - after, axis=2)


def excluding_matching(pairs, seed, engine="auto", size=300):
    """Each of ten exclusions is between two pairs of the best matching."""
    random, items = np.random.default_rng(seed), names(size)
    costs = pairs(random, size)
    best = [f"{items[i]}->{items[j]}" for i, j in zip(*linear_sum_assignment(costs), strict=True)]
    rules = [{"kind": "excludes", "of": two} for two in random.choice(best, (10, 2), replace=False).tolist()]
    output = {"kind": "matching", "rows": items, "columns": items, "cover": "both", "constraints": rules}
    return decoder({"kind": "costs"}, output, engine=engine), costs[None]


def implied_labels(count=1000):
    random, labels = rng(), names(count)
    pairs = (sorted(random.choice(count, 2, replace=False)) for _ in range(3000))
    rules = [{"kind": "implies", "if": labels[a], "then": labels[b]} for a, b in pairs]
    scores, output = {"kind": "marginals", "assume": "independent"}, {"kind": "subset", "labels": labels}
    return decoder(scores, output | {"constraints": rules}, {"kind": "f_beta", "empty": 1}), random.random(
        (1, count)
    ) ** 2


def against_cpsat(make, rows):
    """At a size that CP-SAT can prove. Each row has its own seed, and so its own decoder."""
    ours, theirs = ([make(seed, engine) for seed in range(rows)] for engine in ("auto", "cpsat"))
    assert np.allclose(*(each.decode(scores).value for each, scores in (ours[0], theirs[0])), rtol=0, atol=1e-9)
    return tuple(lambda side=side: [decoding(*each)() for each in side] for side in (ours, theirs))


RACES = [
    Race(name, "CP-SAT for every row", 5, partial(against_cpsat, make))
    for name, make in (
        ("hard tree, 12 words", partial(binary_tree, parser_arcs, words=12)),
        ("hard matching, 50 x 50", partial(excluding_matching, random_pairs, size=50)),
    )
]


def timed(made, limit=PATIENCE, clock=time.process_time):
    solver, scores = made
    started = clock()
    return solver.decode(scores, time_limit=limit).status[0], clock() - started


def main():
    print("| Row | Scores | Proved | Median | Slowest | CP-SAT alone |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    for row, scores, make in (
        ("tree", "random", partial(binary_tree, random_arcs)),
        ("tree", "a parser's logits", partial(binary_tree, parser_arcs)),
        ("tree", "a confident parser's probabilities", partial(binary_tree, confident_arcs)),
        ("tree", "a few heads that all words prefer", partial(binary_tree, popular_arcs)),
        ("labelled tree", "a parser's logits", partial(labelled_tree, parser_arcs)),
        ("labelled tree", "a few heads that all words prefer", partial(labelled_tree, popular_arcs)),
        ("matching", "random", partial(excluding_matching, random_pairs)),
        ("matching", "a tracker's distances", partial(excluding_matching, tracker_pairs)),
    ):
        statuses, taken = zip(*(timed(make(seed)) for seed in range(SEEDS)), strict=True)
        times = f"{np.median(taken) * 1e3:,.0f} ms | {max(taken) * 1e3:,.0f} ms"
        peer, _ = timed(make(0, "cpsat"))
        print(f"| {row} | {scores} | {statuses.count('optimal')} of {SEEDS} | {times} | `{peer}` |", flush=True)
    status, taken = timed(implied_labels(), 1, time.perf_counter)
    print(f"\nF1 on 1,000 labels under 3,000 implications, with a limit of 1 s: `{status}` after {taken:.2f} s.")


if __name__ == "__main__":
    main()

"""Rows whose side constraints bind, so that no kernel settles them at once."""

import numpy as np
from harness import decoder, names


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


def binary_tree(arcs, seed, engine="auto", words=40):
    rule = {"kind": "count", "per": "head", "max": 2}
    output = {"kind": "tree", "projective": True, "roots": "one", "constraints": [rule]}
    return decoder({"kind": "utilities"}, output, engine=engine), arcs(np.random.default_rng(seed), words)[None]


def random_pairs(random, size):
    return random.random((size, size))


def tracker_pairs(random, size):
    """The distances from points in a plane to where they are seen next."""
    before = random.random((size, 2)) * 100
    after = random.permutation(before + random.normal(size=(size, 2)) * 3)
    return np.linalg.norm(before[:, None] - after, axis=2)


def excluding_matching(pairs, seed, engine="auto", size=300):
    """Each of ten exclusions is between two pairs of the best matching."""
    from scipy.optimize import linear_sum_assignment

    random, items = np.random.default_rng(seed), names(size)
    costs = pairs(random, size)
    best = [f"{items[i]}->{items[j]}" for i, j in zip(*linear_sum_assignment(costs), strict=True)]
    rules = [{"kind": "excludes", "of": two} for two in random.choice(best, (10, 2), replace=False).tolist()]
    output = {"kind": "matching", "rows": items, "columns": items, "cover": "both", "constraints": rules}
    return decoder({"kind": "costs"}, output, engine=engine), costs[None]

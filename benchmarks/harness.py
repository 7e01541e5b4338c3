"""Timing decispec beside a peer, in the same run and on the same data."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import decispec


@dataclass
class Race:
    """`make(rows)` gives the two calls. A slow peer runs on `peer_rows` rows and is compared for each row."""

    name: str
    peer: str
    rows: int
    make: Callable
    peer_rows: int | None = None


def seconds(*calls, budget=2.0):
    """The least time of each call. They take turns, so that a busy moment hits all alike."""
    best, deadline = [np.inf] * len(calls), time.perf_counter() + budget
    for turn in range(100):
        for i, call in enumerate(calls):
            started = time.perf_counter()
            call()
            best[i] = min(best[i], time.perf_counter() - started)
        # A first turn may compile, or touch new memory, so only the slowest races stop after one.
        if time.perf_counter() > deadline and (turn >= 2 or (turn + 1) * max(best) > 30):
            break
    return best


def decoder(scores, output, loss=None, engine="auto", **rest):
    spec = {"decispec": 1, "scores": scores, "output": output, "loss": loss, **rest}
    return decispec.Decoder(spec, engine, jobs=1).warm_up()


def decoding(decoder, scores, **options):
    """A call that decodes with every check on, and reads the decisions and their losses."""

    def call():
        result = decoder.decode(scores, **options)
        return result.indices, result.expected_loss, result.value

    return call


def names(count):
    return [f"c{i}" for i in range(count)]


def softmax(logits):
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def rng():
    return np.random.default_rng(0)

"""What a second thread gains on a large batch through `Decoder.decode`."""

from harness import decoding, names, rng, seconds
from hierarchies import random_tree
from threadpoolctl import threadpool_limits

import decispec


def works():
    matrix = {"kind": "matrix", "rows": "actions", "values": rng().random((10, 10))}
    yield "logits, 10 labels", {"kind": "logits"}, {"kind": "choice", "labels": names(10)}, matrix, (2_000_000, 10)
    scores, output = {"kind": "log_odds", "assume": "independent"}, {"kind": "subset", "labels": names(100)}
    yield "F1, 100 labels", scores, output, {"kind": "f_beta", "empty": 1}, (20_000, 100)
    scores = {"kind": "potentials", "transitions": rng().normal(size=(9, 9))}
    yield "CRF, 9 tags", scores, {"kind": "sequence", "labels": names(9)}, {"kind": "zero_one"}, (50_000, 25, 9)
    output = {"kind": "hierarchy", **random_tree(608), "predict": "node_set"}
    yield "hF1 sets, 843 nodes", {"kind": "logits"}, output, {"kind": "hf_beta"}, (20_000, 608)


def main():
    print("| Work | Rows | Speed with `jobs=2` over `jobs=1` |\n| --- | ---: | ---: |")
    for name, scores, output, loss, shape in works():
        spec, given = {"decispec": 1, "scores": scores, "output": output, "loss": loss}, rng().normal(size=shape) * 3
        one, two = seconds(*(decoding(decispec.Decoder(spec, jobs=jobs).warm_up(), given) for jobs in (1, 2)))
        print(f"| {name} | {shape[0]:,} | {one / two:.2f}x |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

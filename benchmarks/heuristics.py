"""Every hierarchy heuristic against the optimal rule, for each metric, realised and expected.

python benchmarks/heuristics.py EDGES.csv LABELS.txt LOGITS.npy TRUTH.txt
"""

import sys
from pathlib import Path

import numpy as np

import decispec

METRICS = {
    "0-1": ("node", "zero_one"),
    "Distance": ("node", "tree_distance"),
    "LCA height": ("node", "lca_height"),
    "Wu-Palmer": ("node", "wu_palmer"),
    "Zhao": ("node", "zhao"),
    "hF1 sets": ("node_set", "hf_beta"),
}


def main(edges, labels, logits, truth):
    scores, truth, columns = np.load(logits), Path(truth).read_text("utf-8").splitlines(), []
    for predict, loss in METRICS.values():
        output = {"kind": "hierarchy", "edges": {"file": edges}, "labels": {"file": labels}, "predict": predict}
        spec = {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": loss}}
        columns.append(decispec.evaluate(spec, scores, truth))
    print(f"| Rule | {' | '.join(METRICS)} |\n| --- |{' ---: |' * len(METRICS)}")
    for name in [rule.name for rule in columns[-1].rules]:
        cells = []
        for rule in (column[name] for column in columns):
            low, high = rule.excess_interval
            mark = "" if name == "optimal" or low > 0 else " ▼" if high < 0 else " ="
            cells.append(f"{rule.realised:.4f} ({rule.expected:.3f}){mark}")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])

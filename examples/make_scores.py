"""Train small models on scikit-learn's bundled data, and write each example's held-out scores.

The breast cancer data are by Wolberg, Street and Mangasarian, and the digits by Alpaydin and Kaynak; both are from the
UCI Machine Learning Repository, under CC BY 4.0. The formulas are generated here.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

HERE = Path(__file__).parent
TRAITS = {"even": "02468", "odd": "13579", "prime": "2357", "square": "0149", "large": "56789", "loop": "0689"}


def held_out(model, features, truth, method):
    return cross_val_predict(make_pipeline(StandardScaler(), model), features, truth, cv=5, method=method)


def write(name, columns):
    with (HERE / name / "scores.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def biopsy():
    """Three of the thirty features, so that the model is often unsure."""
    data = load_breast_cancer()
    features, malignant = data.data[:, [0, 1, 4]], data.target == 0
    p = held_out(LogisticRegression(), features, malignant, "predict_proba")[:, 1].round(5)
    columns = {
        "id": [f"case-{i:03}" for i in range(len(p))],
        "p_benign": (1 - p).round(5),
        "p_malignant": p,
        "margin": held_out(LinearSVC(), features, malignant, "decision_function").round(4),
        "label": np.where(malignant, "malignant", "benign"),
    }
    write("biopsy", columns)


def digits():
    """The upper half of each image only, for the same reason."""
    data = load_digits()
    features, digit, shown = data.data[:, :32], data.target, slice(200)
    columns = {}
    for trait, members in TRAITS.items():
        has = np.isin(digit, list(map(int, members)))
        columns[f"p_{trait}"] = held_out(LogisticRegression(), features, has, "predict_proba")[shown, 1].round(4)
        columns[f"y_{trait}"] = has[shown].astype(int)
    write("digit_traits", dict(sorted(columns.items())))

    logs = held_out(LogisticRegression(C=0.1, max_iter=500), features, digit, "predict_log_proba")
    write("digit_shapes", {f"logit_{d}": logs[shown, d].round(3) for d in range(10)} | {"digit": digit[shown]})

    rng = np.random.default_rng(0)
    pins = np.array([rng.permutation(10)[:4] for _ in range(100)])
    images = [[rng.choice(np.flatnonzero(digit == d)) for d in pin] for pin in pins]
    np.savez_compressed(HERE / "pin/scores.npz", scores=np.exp(logs[images]).round(4), truth=pins)


def formula(rng):
    """Numbers between operators. A token's head is the operator that takes it as an operand."""
    tokens = ["n"]
    for operator in rng.choice(["+", "*"], rng.integers(1, 5)):
        tokens += [str(operator), "n"]
    heads = [0] * len(tokens)

    def attach(start, end, head):
        operators = [i for i in range(start, end) if tokens[i] != "n"]
        top = max(operators, key=lambda i: (tokens[i] == "+", i)) if operators else start
        heads[top] = head
        if operators:
            attach(start, top, top + 1)
            attach(top + 1, end, top + 1)

    attach(0, len(tokens), 0)
    return tokens, heads


def formulas():
    def arcs(tokens):
        named = ["root", *tokens]
        pairs = [(d, h) for d in range(1, len(named)) for h in range(len(named)) if h != d]
        return pairs, [{"arc": f"{named[d]} {named[h]} {h - d if h else len(tokens) - d}"} for d, h in pairs]

    rng = np.random.default_rng(0)
    training, shown = [formula(rng) for _ in range(500)], [formula(rng) for _ in range(60)]
    features = [each for tokens, _ in training for each in arcs(tokens)[1]]
    is_arc = [heads[d - 1] == h for tokens, heads in training for d, h in arcs(tokens)[0]]
    model = make_pipeline(DictVectorizer(), LogisticRegression(C=10, max_iter=500)).fit(features, is_arc)
    scores, truth = np.zeros((len(shown), 10, 10)), np.full((len(shown), 9), -1)
    for i, (tokens, heads) in enumerate(shown):
        pairs, features = arcs(tokens)
        scores[i][tuple(np.transpose(pairs))] = model.predict_log_proba(features)[:, 1].round(3)
        truth[i, : len(heads)] = heads
    lengths = [len(tokens) for tokens, _ in shown]
    np.savez_compressed(HERE / "formulas/scores.npz", scores=scores, lengths=lengths, truth=truth)


if __name__ == "__main__":
    biopsy()
    digits()
    formulas()

"""Makes the samples of what users have stored. It is run at commit 9df6e9a, and never with later code.

With that commit installed, from the folder `tests`:

    python -m released.make_samples

It reads the specs in specs/, and writes the three calibrations there, pickles/ and decisions/.
A later format gets samples of its own beside these.
"""

import json
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from released.estimator import NearestMean
from scipy.special import expit, log_softmax, softmax

import decispec
import decispec.spec
from decispec.cli.main import run
from decispec.sklearn import DecisionClassifier, loss_scorer

ROWS = 6
# For each spec: the shape of a row of scores, and how normal draws become scores of its kind.
SPECS = {
    "animals.yaml": ((4,), lambda z: softmax(z, -1)),
    "answers.yaml": ((3,), lambda z: log_softmax(z, -1)),
    "desks.toml": ((2, 3), expit),
    "entities.yaml": ((4, 3), np.asarray),
    "grades.toml": ((3,), np.asarray),
    "parses.yaml": ((4, 4, 2), np.asarray),
    "plants.yaml": ((3,), np.asarray),
    "refunds.yaml": ((), expit),
    "spam.json": ((), np.asarray),
    "symptoms.yaml": ((4, 3), lambda z: (z > 0).astype(int)),
    "things.yaml": ((3,), np.asarray),
    "topics.json": ((4,), np.asarray),
    "tracks.json": ((2, 3), np.asarray),
}


def write_json(path, entries):
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_pickle(name, content):
    Path(f"pickles/{name}.pickle").write_bytes(pickle.dumps(content, protocol=4))


def calibrate(method, score_keys, output, scores, truth):
    spec = {"decispec": 1, "scores": score_keys, "output": output, "loss": {"kind": "zero_one"}}
    rows = [{"scores": row, "truth": true} for row, true in zip(scores.tolist(), truth, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        spec_file, score_file = Path(folder, "spec.json"), Path(folder, "scores.jsonl")
        spec_file.write_text(json.dumps(spec))
        score_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        status = run(["calibrate", str(spec_file), str(score_file), "--method", method, "-o", f"specs/{method}.json"])
    assert status == 0


def make_calibrations(rng):
    margins = rng.normal(size=(40, 4)).round(2)
    noisy = margins + rng.normal(size=margins.shape)

    grades = ["low", "mid", "high"]
    truth = [grades[i] for i in noisy[:, :3].argmax(1)]
    calibrate("temperature", {"kind": "logits"}, {"kind": "choice", "labels": grades}, margins[:, :3], truth)

    output = {"kind": "choice", "labels": ["honest", "fraud"]}
    truth = ["fraud" if margin > 0 else "honest" for margin in noisy[:, 0]]
    calibrate("platt", {"kind": "probabilities", "positive": "fraud"}, output, expit(margins[:, 0]), truth)

    topics = np.array(["news", "sport", "golf", "arts"])
    output = {"kind": "subset", "labels": topics.tolist()}
    truth = [topics[row > 0].tolist() for row in noisy]
    calibrate("isotonic", {"kind": "margins", "assume": "independent"}, output, margins, truth)


def make_decoders(rng, name):
    """Returns the decoder that has been used."""
    path, (shape, to_scores) = f"specs/{name}", SPECS[name]
    used = decispec.Decoder(path)
    scores, other_scores = to_scores(rng.normal(size=(2, ROWS, *shape)) * 2).round(3).tolist()
    keywords = {}
    if used.spec.inputs:
        keywords["inputs"] = {"amount": rng.integers(20, 400, ROWS).tolist()}
    if used.spec.output.kind in ("sequence", "tree"):
        keywords["lengths"] = rng.integers(2, 4, ROWS).tolist()
    if used.spec.output.kind in ("choice", "hierarchy"):
        truth = rng.choice(used.spec.output.labels, ROWS).tolist()
    else:
        truth = used.decode(other_scores, **keywords).outputs

    result = used.decode(scores, **keywords)
    report = decispec.check(used.spec, scores, truth, **keywords)
    evaluation = decispec.evaluate(used.spec, scores, truth, **keywords)
    totals = result.expected_loss if result.value is None else result.value
    document = used.spec.model_dump(mode="json", exclude_unset=True)
    record = {
        "file": path,
        "document": document,
        "scores": scores,
        "keywords": keywords,
        "truth": truth,
        "outputs": result.outputs,
        "totals": None if totals is None else totals.tolist(),
        "errors": sorted({finding.code for finding in report.findings if finding.severity == "error"}),
        "realised": evaluation["optimal"].realised,
    }
    write_json(f"decisions/{Path(name).stem}.json", record)
    decoders = {"file": decispec.Decoder(path), "used": used, "dict": decispec.Decoder(document, "cpsat", jobs=1)}
    write_pickle(Path(name).stem, decoders)
    return used


def make_classifiers(rng):
    y = ["low", "mid", "high"] * 4
    X = (np.tile(np.eye(3, 2), (4, 1)) + rng.normal(size=(12, 2)) * 0.7).round(2).tolist()
    specs = {
        "path": "specs/grades.toml",
        "model": decispec.load("specs/grades.toml"),
        "dict": {"decispec": 1, "scores": {"kind": "probabilities"}, "loss": {"kind": "zero_one"}},
        "none": None,
    }
    classifiers = {name: DecisionClassifier(NearestMean(), spec).fit(X, y) for name, spec in specs.items()}
    scorer = loss_scorer("specs/grades.toml")
    record = {
        "X": X,
        "y": y,
        "predictions": {name: each.predict(X).tolist() for name, each in classifiers.items()},
        "scores": {name: scorer(each, X, y) for name, each in classifiers.items()},
    }
    write_json("decisions/sklearn.json", record)
    write_pickle("classifiers", classifiers)
    write_pickle("scorer", scorer)


def models_in(value):
    if isinstance(value, BaseModel):
        yield value
        value = tuple(field for _, field in value)
    if isinstance(value, tuple):
        for item in value:
            yield from models_in(item)


def assert_complete(specs):
    """Every model and every key is in some sample, and so is everything that a spec caches."""
    models = list(models_in(tuple(specs)))
    written = {(type(model), key) for model in models for key in model.model_fields_set}
    for name in decispec.spec.__all__:
        model = getattr(decispec.spec, name)
        # All deployed rules inherit these two keys, so one sample of each is enough.
        shared = {"actions", "max_regret"} if "max_regret" in model.model_fields and name != "Threshold" else set()
        missing = [key for key in model.model_fields if (model, key) not in written and key not in shared]
        assert not missing, (name, missing)
    stored = b"".join(path.read_bytes() for path in Path("pickles").iterdir())
    for cached in (b"taxonomy", b"cells", b"positions", b"_lines", b"ann->corner"):
        assert cached in stored, cached


def main():
    os.chdir(Path(__file__).parent)  # a pickle holds the paths of its spec, so they must be relative
    Path("pickles").mkdir(exist_ok=True)
    Path("decisions").mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    make_calibrations(rng)
    decoders = [make_decoders(rng, name) for name in SPECS]
    make_classifiers(rng)
    assert_complete(decoder.spec for decoder in decoders)


if __name__ == "__main__":
    main()

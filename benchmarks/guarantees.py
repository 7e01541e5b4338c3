"""How often a certified promise fails, what it costs beside MAPIE's controller, and how long a fit takes.

The scores are overconfident and shifted. Each fit is judged on a population of 40,000 rows, by its true chances.
"""

import sys
import warnings
from functools import partial

import numpy as np
from harness import Race, decoding, names
from scipy.special import expit
from scipy.stats import norm

import decispec

FITS, CONFIDENCE, POPULATION = 500, 0.9, 40_000
LABELS, TAGS = names(6), ["O", "B-X", "I-X"]
SENSITIVITY = {"of": {"action": "ill"}, "among": {"label": "ill"}, "min": 0.95}
PRECISION = {"of": {"label": "ill"}, "among": {"action": "ill"}, "min": 0.8}
CAUGHT = {"of": {"action": ["scan", "ill"]}, "among": {"label": "ill"}, "min": 0.95}
LOG_ODDS = norm.ppf((np.arange(POPULATION) + 0.5) / POPULATION, -1, 2)
CLINICS = {  # the costs, the rates, and the rows of one fit
    "Sensitivity 0.95": ([[0, 1], [3, 0]], [SENSITIVITY], 2000),
    "Precision 0.8": ([[0, 5], [1, 0]], [PRECISION], 4000),
    "Both, with a third action": ([[0, 3], [2, 0], [1, 1]], [CAUGHT, PRECISION], 6000),
}
GRIDS = {"default": {}, "fine": {"list_predict_params": np.linspace(0, 0.9995, 2000)}}


def spec(scores, output, loss, rates):
    guarantee = {"confidence": CONFIDENCE, "rates": rates} if rates else None
    return {"decispec": 1, "scores": scores, "output": output, "loss": loss, "guarantee": guarantee}


def clinic(values, rates):
    output = {"kind": "choice", "labels": ["well", "ill"], "actions": ["well", "ill", "scan"][: len(values)]}
    loss = {"kind": "matrix", "rows": "actions", "values": values}
    return spec({"kind": "probabilities", "positive": "ill"}, output, loss, rates)


def patients(rows, random):
    log_odds = random.normal(-1, 2, rows)
    return expit(2 * log_odds + 1), np.where(random.random(rows) < expit(log_odds), "ill", "well")


def judged(values, rates, actions):
    """Whether any rate fails on the population, and the mean cost."""
    chances = np.column_stack([expit(-LOG_ODDS), expit(LOG_ODDS)])
    cells = np.array([chances[actions == action].sum(0) for action in range(3)])  # (actions, labels)
    found = {
        id(SENSITIVITY): cells[1, 1] / cells[:, 1].sum(),
        id(PRECISION): cells[1, 1] / max(cells[1].sum(), 1e-9),
        id(CAUGHT): cells[1:, 1].sum() / cells[:, 1].sum(),
    }
    return any(found[id(rate)] < rate["min"] for rate in rates), (cells[: len(values)] * values).sum() / POPULATION


def ours(values, rates, p, truth):
    try:
        fitted = decispec.fit(clinic(values, rates), p, truth)
    except decispec.GuaranteeError:
        return None
    return judged(values, rates, decispec.Decoder(fitted).decode(expit(2 * LOG_ODDS + 1)).indices)


def mapie(values, rates, grid, p, truth):
    """It is given the benefit of the costs: of the thresholds that it certifies, the cheapest on the population."""
    from mapie.risk_control import BinaryClassificationController

    (rate,) = rates
    risk = "recall" if rate is SENSITIVITY else "precision"
    controller = BinaryClassificationController(lambda x: np.c_[1 - x, x], risk, rate["min"], CONFIDENCE, **grid)
    with warnings.catch_warnings(action="ignore"):
        valid = controller.calibrate(p, (truth == "ill").astype(int)).valid_predict_params
    scores = expit(2 * LOG_ODDS + 1)
    ends = [valid.min(), valid.max()] if len(valid) else []
    return min((judged(values, rates, (scores >= at) * 1) for at in ends), key=lambda each: each[1], default=None)


def cells_of(outcomes):
    kept = np.array([each for each in outcomes if each])
    return f"{kept[:, 0].sum() / len(outcomes):.1%}", f"{1 - len(kept) / len(outcomes):.1%}", f"{kept[:, 1].mean():.4f}"


def two_labels(fits):
    """An exact test fails nearly as often as it may, so it takes more fits to tell that from too often."""
    for name, (values, rates, rows) in CLINICS.items():
        samples = [patients(rows, np.random.default_rng(seed)) for seed in range(6 * fits)]
        peers = [partial(mapie, values, rates, grid) for grid in GRIDS.values()] if len(rates) == 1 else []
        costs = [cells_of([peer(*sample) for sample in samples[:fits]])[2] for peer in peers] or ["", ""]
        outcomes = [ours(values, rates, *sample) for sample in samples]
        yield name, f"{rows:,}", *cells_of(outcomes)[:2], cells_of(outcomes[:fits])[2], *costs


def classes(rows, random, shape=(6,), labels=LABELS):
    logits = random.normal(0, 3, (rows, *shape))
    return 2 * logits, np.array(labels)[(logits + random.gumbel(size=logits.shape)).argmax(-1)]


def label_sets(rows, random):
    log_odds = random.normal(-1, 2, (rows, 6))
    return 2 * log_odds, random.random(log_odds.shape) < expit(log_odds)


def other_outputs(fits):
    logits, hamming, covered = {"kind": "logits"}, {"kind": "hamming"}, [{"of": "covered", "min": 0.9}]
    passing = {"kind": "matrix", "rows": "actions", "values": [*(1 - np.eye(6)), [0.6] * 6]}
    answered = [{"of": "wrong", "among": {"action": LABELS}, "max": 0.1}]
    edges = [*(["root", f"n{i}"] for i in range(2)), *([f"n{i % 2}", label] for i, label in enumerate(LABELS))]
    node = {"kind": "hierarchy", "labels": LABELS, "edges": edges, "predict": "node"}
    cases = {
        "Errors among answers 0.1": (
            spec(logits, {"kind": "choice", "labels": LABELS, "actions": [*LABELS, "pass"]}, passing, answered),
            classes,
        ),
        "Shortlist covers 0.9": (spec(logits, {"kind": "shortlist", "labels": LABELS}, hamming, covered), classes),
        "Node covers 0.9": (spec(logits, node, {"kind": "wu_palmer"}, covered), classes),
        "Label set covers 0.9": (
            spec({"kind": "log_odds"}, {"kind": "subset", "labels": LABELS}, hamming, covered),
            label_sets,
        ),
        "Tags cover 0.9": (
            spec(logits, {"kind": "sequence", "labels": TAGS, "scheme": "iob2"}, hamming, covered),
            partial(classes, shape=(5, 3), labels=TAGS),
        ),
    }
    for name, (given, draw) in cases.items():
        judge = _judge(given, *draw(POPULATION, np.random.default_rng(FITS)))
        outcomes = [judge(*draw(2000, np.random.default_rng(seed))) for seed in range(fits)]
        yield name, "2,000", *cells_of(outcomes), "", ""


def _judge(given, scores, truth):
    """Here the population is a large sample."""
    from decispec.fitting.policy import Sample, without_policy
    from decispec.solver.answer import Control
    from decispec.solver.rows import Rows

    everyone = Sample(sound := without_policy(given), Rows(scores, truth=truth), Control())

    def judge(*sample):
        try:
            answers = everyone.answers(decispec.fit(sound, *sample))
        except decispec.GuaranteeError:
            return None
        ((against, among),) = everyone.counts(answers, np.ones(POPULATION, bool))
        return against > sound.guarantee.rates[0].allowance * among, everyone.realised(answers)

    return judge


def fitting(values, rates, read, rows):
    p, truth = patients(rows, np.random.default_rng(0))
    plain = decispec.Decoder(clinic(values, None), jobs=1).warm_up()
    fit = partial(decispec.fit, clinic(values, rates), p, truth)
    fit()  # a fit has kernels of its own to compile
    return fit, lambda: getattr(plain.decode(p), read)


def certified(rows):
    values, random = [[0, 1], [3, 0]], np.random.default_rng(0)
    specs = decispec.fit(clinic(values, [SENSITIVITY]), *patients(20_000, random)), clinic(values, None)
    p, _ = patients(rows, random)
    return [decoding(decispec.Decoder(each, jobs=1).warm_up(), p) for each in specs]


RACES = [
    Race("a policy for a sensitivity", "no policy", 1_000_000, certified),
    *(
        Race(f"`fit`: {name}", f"`decode(...).{read}`", 1_000_000, partial(fitting, values, rates, read))
        for name, (values, rates, _) in CLINICS.items()
        for read in ("outputs", "indices")
    ),
]


def main(fits=FITS):
    print("| Promise | Rows | Fails | No policy | Cost | MAPIE, default grid | MAPIE, fine grid |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for table in (two_labels, other_outputs):
        for cells in table(fits):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

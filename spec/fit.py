"""The one table of what each kind of score supplies and what each loss needs."""

from __future__ import annotations

from enum import Enum

from decispec.spec.model import Spec


class Supply(Enum):
    """What scores tell, once their declared transform is applied."""

    DISTRIBUTION = "a distribution over the last axis"
    MARGINALS = "a probability for each label or pair"
    ORDER = "an order only"
    VALUES = "the value of each action or part"
    CHAIN = "a distribution over sequences"
    DRAWS = "joint draws of the true set"


SUPPLIES = {
    "probabilities": Supply.DISTRIBUTION,
    "log_probabilities": Supply.DISTRIBUTION,
    "logits": Supply.DISTRIBUTION,
    "marginals": Supply.MARGINALS,
    "log_odds": Supply.MARGINALS,
    "margins": Supply.ORDER,
    "ranking_scores": Supply.ORDER,
    "utilities": Supply.VALUES,
    "costs": Supply.VALUES,
    "potentials": Supply.CHAIN,
    "samples": Supply.DRAWS,
}

# For each form of output: the probabilities that fit it, the usual kind first.
PROBABILITIES = {
    "choice": (Supply.DISTRIBUTION,),
    "leaf": (Supply.DISTRIBUTION,),
    "node": (Supply.DISTRIBUTION,),
    "node_set": (Supply.DISTRIBUTION,),
    "tree": (Supply.DISTRIBUTION,),
    "sequence": (Supply.DISTRIBUTION, Supply.CHAIN),
    "subset": (Supply.MARGINALS, Supply.DRAWS),
    "matching": (Supply.MARGINALS,),
}

_NODES = ("leaf", "node")
LOSS_FORMS = {
    "zero_one": tuple(PROBABILITIES),
    "matrix": ("choice", "sequence", *_NODES),
    "hamming": ("subset", "sequence", "tree", "matching", "node_set", *_NODES),
    "f_beta": ("subset",),
    "hf_beta": ("node_set", *_NODES),
    "tree_distance": _NODES,
    "lca_height": _NODES,
    "wu_palmer": _NODES,
    "zhao": _NODES,
}


def supply(spec: Spec) -> Supply:
    declared = SUPPLIES[spec.scores.kind]
    if declared is Supply.ORDER and spec.scores.calibration:
        return PROBABILITIES[spec.form][0]
    if spec.scores.positive is not None and declared is Supply.MARGINALS:
        return Supply.DISTRIBUTION
    return declared


def fits_output(spec: Spec) -> bool:
    return supply(spec) in (Supply.ORDER, Supply.VALUES, *PROBABILITIES[spec.form])


def order_suffices(spec: Spec) -> bool:
    """Only the likeliest label can be read off an order."""
    zero_one = spec.loss is None or spec.loss.kind == "zero_one"
    return zero_one and spec.form in ("choice", "leaf") and not (spec.scores.prior or spec.batch)


def needs_joint(spec: Spec) -> bool:
    """Whether the loss asks more than the per-part probabilities that the scores give."""
    has_parts = spec.form in ("subset", "sequence", "tree", "matching")
    per_part = has_parts and supply(spec) in (Supply.DISTRIBUTION, Supply.MARGINALS)
    return per_part and spec.loss is not None and spec.loss.kind in ("zero_one", "f_beta")

"""What the name of a column suggests, and the templates that several names share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

_SCORE_WORDS = {"score", "scores", "prob", "probs", "proba", "probability", "probabilities", "logit", "logits"}
_SCORE_WORDS |= {"confidence", "conf", "logp", "logprob", "odds", "phat"}
_PREDICTION_WORDS = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "hat", "decision"}
_MARKERS = {"p", "pr", "lp", "log", "margin"} | _SCORE_WORDS | _PREDICTION_WORDS  # they are no part of a label
_SURE_TRUTH_WORDS = {"truth", "gold", "actual", "true", "observed", "obs"}
_TRUTH_WORDS = {"label", "target", "y", "class", "outcome", "response"}
_POSITIONS = (["position"], ["pos"], ["token", "index"], ["offset"])
_SEPARATORS = "_ :.=()[]"


def words(name: str) -> list[str]:
    """`isFraud`, `is_fraud` and `Is Fraud` have the same ones."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)", " ", name)
    return re.findall(r"[^\W_]+", apart.casefold())


def is_id(name: str) -> bool:
    return words(name)[-1:] in (["id"], ["uuid"])


def is_position(name: str) -> bool:
    return words(name) in _POSITIONS


def is_prediction(name: str) -> bool:
    return not _PREDICTION_WORDS.isdisjoint(words(name))


def is_score(name: str) -> bool:
    """A lone `p` may be a class."""
    found = words(name)
    return not _SCORE_WORDS.isdisjoint(found) or is_prediction(name) or (len(found) > 1 and found[0] in _MARKERS)


def truth_rank(name: str) -> int:
    """3 for `y_true`, 2 for `target`, 1 for `fraud_label` or `is_fraud`, and 0 for a name that says nothing of it."""
    found = set(words(name))
    if not found or is_prediction(name):
        return 0
    if found <= _SURE_TRUTH_WORDS | _TRUTH_WORDS | {"ground", "id"} and found - {"ground", "id"}:
        return 3 if found & _SURE_TRUTH_WORDS else 2
    return int(bool(found & (_SURE_TRUTH_WORDS | _TRUTH_WORDS)) or words(name)[0] == "is")


def family(name: str) -> str:
    """`p_` for `p_good`, `p` for `p0`, and `_prob` for `good_prob`."""
    start = re.match(r"\.?[^_ :.]+[_ :.](?=.)|\D+(?=\d+$)", name)
    end = re.search(r"(?<=.)[_ :.][^_ :.]+$", name)
    if end and is_marker(end[0]) and not (start and is_marker(start[0])):
        return end[0]
    return start[0] if start else ""


def is_marker(affix: str) -> bool:
    """Whether it says only that a column holds scores."""
    return set(words(affix)) <= _MARKERS


class Template(NamedTuple):
    """What stands around the label in the name of each score column."""

    prefix: str = ""
    suffix: str = ""

    @property
    def text(self) -> str:
        return f"{self.prefix}{{label}}{self.suffix}"

    def label_in(self, name: str) -> str | None:
        fits = name.startswith(self.prefix) and name.endswith(self.suffix)
        return (name[len(self.prefix) : len(name) - len(self.suffix)] or None) if fits else None

    def labels(self, names: Sequence[str]) -> list[str]:
        return [label for name in names if (label := self.label_in(name))]


def _shared_start(names: Sequence[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in alike)


def templates(names: Sequence[str]) -> list[Template]:
    """Every one that the names share, cut between words. The first takes off only what marks a score."""
    start = _shared_start(names)
    end = _shared_start([name[::-1] for name in names])[::-1]

    def is_between_words(at: int) -> bool:
        """After a separator, or between a word and a number as in `p0`."""
        if start[at - 1] in _SEPARATORS:
            return start[at : at + 1] not in tuple(_SEPARATORS)
        return not start[at - 1].isdigit() and all(name[at:].isdigit() for name in names)

    prefixes = ["", *(start[:at] for at in range(1, len(start) + 1) if is_between_words(at))]
    suffixes = ["", *(end[at:] for at in range(len(end)) if end[at] in _SEPARATORS)]
    shared = [Template(prefix, suffix) for prefix in prefixes for suffix in suffixes]

    def merit(template: Template) -> tuple[bool, int]:
        prefix, suffix = template
        is_balanced = sum(map(template.text.count, "([")) == sum(map(template.text.count, ")]"))
        is_marking = (is_marker(prefix) or prefix.endswith("=")) and is_marker(suffix) and is_balanced
        return is_marking, len(template.text)

    return sorted((each for each in shared if len(each.labels(names)) == len(names)), key=merit, reverse=True)

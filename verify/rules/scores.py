"""Whether the scores are what the spec declares. Every row is looked at."""

from __future__ import annotations

from decispec.spec.errors import Fault
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule


def _found(context: Context, code: str, hint: str) -> Outcomes:
    if context.sample and code in context.sample.errors:
        error, rows = context.sample.errors[code]
        more = f" ({rows:,} of {context.sample.rows:,} rows fail this test)" if rows > 1 else ""
        yield Fault(("scores", "kind"), f"{error}{more}", hint, None if error.row is None else {"row": error.row})


@rule("scores-shape", "error", "scores")
def scores_shape(context: Context) -> Outcomes:
    """The scores, the truth or the inputs have the wrong shape, or a column is missing.

    The message says so if the transposed array would fit.

    Fix: pass the shape that the output needs, or name the columns under `table`.
    """
    return _found(context, "scores-shape", "match the data to the spec's labels, or name its columns under `table`")


@rule("scores-not-finite", "error", "scores")
def scores_not_finite(context: Context) -> Outcomes:
    """A score is NaN, empty, or an infinity that its kind gives no meaning.

    A logit, log-probability or potential of `-inf` is probability 0. A utility of `-inf`, or a cost of `inf`, forbids
    the part. Log-odds may be either infinity.

    Fix: mend the rows at their source, or decode with `on_error="mark"` to set them aside.
    """
    return _found(context, "scores-not-finite", "mend these rows, or decode with `--on-error mark` to set them aside")


@rule("scores-out-of-range", "error", "scores")
def scores_out_of_range(context: Context) -> Outcomes:
    """A score is outside the range of its kind, or an input outside its declared one.

    Probabilities lie in [0, 1], even where a row sums to 1; log-probabilities are at most 0; draws are 0 or 1.
    Declared as `probabilities` or `log_probabilities`, a probability may pass 1 by `tolerance`.

    Fix: declare what the scores really are. Unbounded ones are usually `logits`, `log_odds` or `margins`.
    """
    hint = "if the scores are logits, log-odds or margins, declare that"
    if context.spec.inputs:
        hint += "; for an input, mend the row or its range under `inputs`"
    return _found(context, "scores-out-of-range", hint)


@rule("scores-not-normalised", "error", "scores")
def scores_not_normalised(context: Context) -> Outcomes:
    """A row of probabilities does not sum to 1.

    Rows within `tolerance` of 1 are renormalised. The message says so if the columns sum to 1 instead.

    Fix: look for a missing class or a transposed array. One sigmoid for each label is `marginals`, for a subset. The
    log-probabilities of a few candidate tokens are `logits`, which are renormalised over the candidates.
    """
    hint = "look for a missing column or a transposed array; one sigmoid for each label is no distribution"
    if context.spec.scores.kind == "log_probabilities":
        hint = "if they score a few candidates out of many, such as a language model's tokens, declare `logits`"
    return _found(context, "scores-not-normalised", hint)

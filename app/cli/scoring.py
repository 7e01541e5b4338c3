"""`bounds` and `select`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from decispec import scoring_rules
from decispec.cli.console import (
    Notation,
    NotationOption,
    SpecPath,
    TextOrJson,
    TruthPath,
    misuse,
    print_json,
    say,
    show_formulas,
)
from decispec.evaluation.summary import aligned
from decispec.fitting.selection import assess, switches, winner
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.spec.errors import DecispecError, Fault, ScoreError, SpecError
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import load
from decispec.spec.model import Spec
from decispec.verify.run import sound_spec
from decispec.verify.scoring.declared import metric_of, scoring_faults, two_class_costs
from decispec.verify.symbolic.catalogue import ENTROPIES


def bounds(
    rule: Annotated[str | None, typer.Option(help=f"One of {', '.join(ENTROPIES)}.")] = None,
    entropy: Annotated[str | None, typer.Option(help="A rule of your own, such as `sum(sqrt(p)) - 1`.")] = None,
    classes: Annotated[int | None, typer.Option(min=2, metavar="K", help="Default: a closed form in K.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The rule's parameter. Default: left open.")] = None,
    top_k: Annotated[int, typer.Option(min=1, help="Correct means among the k likeliest.")] = 1,
    spec: Annotated[
        Path | None, typer.Option(help="Take the classes, the rule and any two-class costs from it.")
    ] = None,
    form: NotationOption = Notation.text,
) -> None:
    """Derive a scoring rule's superiority endpoints and its infimal penalty."""
    costs = None
    if spec:
        given = one_output(load(spec), "`bounds`")
        classes = classes or len(given.output.labels)
        costs = two_class_costs(given) if classes == 2 else None
        if given.scoring and rule is None and entropy is None:
            rule, entropy, alpha = given.scoring.rule, given.scoring.entropy, alpha or given.scoring.alpha
    if (rule is None) == (entropy is None):
        raise misuse("give either --rule or --entropy")
    found = scoring_rules.bounds(rule, classes, entropy=entropy, alpha=alpha, top_k=top_k, costs=costs)
    show_formulas(found, form)


def _checkpoints(spec: Spec, paths: list[Path], truth: Path | None) -> Iterator[tuple[str, Rows]]:
    from decispec.io.files.arrays import ArrayFile
    from decispec.io.files.opening import open_scores
    from decispec.io.files.scores import read_all
    from decispec.io.files.truth import read_truth

    apart = None if truth is None else read_truth(spec, truth)
    for path in paths:
        with open_scores(spec, path) as source:
            stack = source.array(source.scores_key(spec)) if isinstance(source, ArrayFile) else np.zeros(0)
            is_stack = stack.ndim == 3 or (stack.ndim == 2 and spec.scores.positive is not None and stack.shape[1] > 1)
            if isinstance(source, ArrayFile) and is_stack:
                own = source.parts(spec, True).get("truth")
                names = [f"{path}[{i}]" if len(paths) > 1 else f"[{i}]" for i in range(len(stack))]
                found = [
                    (name, Rows(scores, truth=own, place=partial("{}, row {}".format, name)))
                    for name, scores in zip(names, stack, strict=True)
                ]
            else:
                found = [(str(path), read_all(spec, source, with_truth=True))]
            yield from ((name, data if apart is None else apart.of_all(data)) for name, data in found)


def select(
    spec: SpecPath,
    scores: Annotated[list[Path], typer.Argument(metavar="SCORES...", help="A file for each, or one stacked array.")],
    truth: TruthPath = None,
    form: Annotated[TextOrJson, typer.Option("--format")] = TextOrJson.text,
) -> None:
    """Rank checkpoints by the spec's `scoring`."""
    given = one_output(load(spec), "`select`")
    faults = list(scoring_faults(given))
    if given.scoring is None or faults:
        missing = Fault(
            ("scoring",),
            "there is no `scoring` to select by",
            "add `scoring: {rule: brier, penalty: published}`",
        )
        raise SpecError([given.finding("invalid-spec", "error", fault) for fault in faults or [missing]])
    head, metric = Head(sound_spec(given, needs_policy=False).replace(batch=()), "plain"), metric_of(given.scoring)
    checkpoints, sizes = [], set()
    for name, data in _checkpoints(given, scores, truth):
        checkpoints.append(assess(head, metric, name, data))
        sizes.add(len(data.scores))
        if len(sizes) > 1:
            raise ScoreError("it has another number of rows than the checkpoints before it", place=name)
    if not checkpoints:
        raise DecispecError("there are no checkpoints to select among")

    classes = len(given.output.labels)
    spread = metric.uniform_score(classes, classes)
    marks = {
        "none": 0.0,
        "infimal": spread - metric.uniform_score(2, classes),
        "published": spread - metric.uniform_score(1, classes),
        "the spec's": metric.penalty_at(classes) / metric.scale,
    }
    ranked = sorted(checkpoints, key=lambda each: each.score)
    path = list(switches(checkpoints, max(marks.values())))
    if form is TextOrJson.json:
        print_json(
            {
                "selected": ranked[0].name,
                "checkpoints": [asdict(each) for each in ranked],
                "penalties": [
                    {"name": name, "penalty": at, "selected": winner(checkpoints, at).name}
                    for name, at in marks.items()
                ],
                "switches": [{"from_penalty": at, "selected": each.name} for at, each in path],
            }
        )
        return
    rows = [
        [each.name, *(f"{x:.4f}" for x in (each.score, each.plain, each.accuracy, each.macro_f1))] for each in ranked
    ]
    events = [(at, f"{name} penalty", winner(checkpoints, at)) for name, at in marks.items() if name != "none"]
    events += [(at, "the choice changes" if at else "no penalty", each) for at, each in path]
    moves = [[what, f"{at:.4f}", each.name] for at, what, each in sorted(events, key=lambda event: event[0])]
    say((f"Selected: {ranked[0].name}\n", "bold"))
    say("\n".join(aligned([["checkpoint", "score", "plain", "accuracy", "macro-F1"], *rows])))
    say("\n".join(["", *aligned([["as the penalty grows", "effective penalty", "selected"], *moves])]))
    say("\nAbove the infimal penalty, every correct forecast scores better than every incorrect one.")
    say("That is a guarantee on single forecasts, not a promise of a better model.")

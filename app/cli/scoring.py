"""`bounds` and `select`."""

from __future__ import annotations

import re
from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import pairwise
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
from decispec.selecting.selector import Selector
from decispec.solver.rows import Rows
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import load
from decispec.spec.model import Spec
from decispec.verify.scoring.declared import UNFIT_COSTS, costs_in
from decispec.verify.symbolic.catalogue import ENTROPIES, RuleError


def _leave_out_costs(cause: str) -> None:
    say(f"note: the spec's costs are left out: {cause}", stderr=True)


def bounds(
    rule: Annotated[str | None, typer.Option(help=f"One of {', '.join(ENTROPIES)}.")] = None,
    entropy: Annotated[str | None, typer.Option(help="A rule of your own, such as `sum(sqrt(p)) - 1`.")] = None,
    classes: Annotated[int | None, typer.Option(min=2, metavar="K", help="Default: a closed form in K.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The rule's parameter. Default: left open.")] = None,
    top_k: Annotated[int, typer.Option(min=1, help="Correct means among the k likeliest.")] = 1,
    spec: Annotated[Path | None, typer.Option(help="Take the classes, the rule and the costs from it.")] = None,
    form: NotationOption = Notation.text,
) -> None:
    """Derive a scoring rule's superiority endpoints and its infimal penalty."""
    costs = None
    if spec:
        given = one_output(load(spec), "`bounds`")
        classes = classes or len(given.output.labels)
        costs = costs_in(given) if classes == len(given.output.labels) else None
        if given.cells and costs_in(given) is None:
            _leave_out_costs(UNFIT_COSTS)
        if given.scoring and rule is None and entropy is None:
            rule, entropy, alpha = given.scoring.rule, given.scoring.entropy, alpha or given.scoring.alpha
    if (rule is None) == (entropy is None):
        raise misuse("give either --rule or --entropy")
    derive = partial(scoring_rules.bounds, rule, classes, entropy=entropy, alpha=alpha, top_k=top_k)
    found = derive()
    try:
        found = derive(costs=costs)
    except RuleError as error:
        _leave_out_costs(str(error))
    show_formulas(found, form)


def _checkpoints(spec: Spec, paths: list[Path], truth: Path | None) -> Generator[tuple[str, Rows], None, None]:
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


def _out_of_turn(paths: list[Path]) -> tuple[Path, Path] | None:
    """Neighbours whose numbers fall, as where a shell puts `epoch10` before `epoch2`."""
    for before, after in pairwise(paths):
        first, second = (list(map(int, re.findall(r"\d+", str(path)))) for path in (before, after))
        if str(before) < str(after) and len(first) == len(second) and first > second:
            return before, after
    return None


def select(
    spec: SpecPath,
    scores: Annotated[list[Path], typer.Argument(metavar="SCORES...", help="A file for each, or one stacked array.")],
    truth: TruthPath = None,
    patience: Annotated[
        int | None, typer.Option(min=1, help="Replay early stopping: stop after so many checkpoints with no gain.")
    ] = None,
    form: Annotated[TextOrJson, typer.Option("--format")] = TextOrJson.text,
) -> None:
    """Rank checkpoints by the spec's `scoring`."""
    selector = Selector(spec)
    if patience and (pair := _out_of_turn(scores)):
        say(f"warning: --patience reads the files in the order given, {pair[0]} before {pair[1]}", stderr=True)
    with closing(_checkpoints(selector.spec, scores, truth)) as checkpoints:
        found = selector.among(checkpoints, patience)
    if form is TextOrJson.json:
        print_json(found.to_dict())
    else:
        heading, _, rest = str(found).partition("\n")
        say((heading, "bold"), f"\n{rest}")

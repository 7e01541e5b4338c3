"""What changed between two specs of which one or both have several heads, and scores on which they differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from decispec.solver.answer import Control, Status
from decispec.solver.joint.problem import JointProblem
from decispec.solver.outputs import space_of
from decispec.solver.rows import Rows
from decispec.solver.work import Work
from decispec.spec.errors import ScoreError, listing
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision
from decispec.verify import budgets
from decispec.verify.changes import changes, unordered
from decispec.verify.context import Context
from decispec.verify.difference import comparable
from decispec.verify.probes import probes_of
from decispec.verify.shared_rows import SharedRows
from decispec.verify.situations import RowInputs
from decispec.verify.witnesses import Scores, Witness


def joint_changes(old: Spec, new: Spec) -> Iterator[str]:
    if not (isinstance(old, JointSpec) and isinstance(new, JointSpec)):
        was, now = (listing(each.heads) if isinstance(each, JointSpec) else "one output" for each in (old, new))
        yield f"heads: {was} -> {now}"
        return
    for word, some, others in (("removed", old, new), ("added", new, old)):
        if names := [name for name in some.heads if name not in others.heads]:
            yield f"heads: {word} {listing(names)}"
    for name in (name for name in old.heads if name in new.heads):
        yield from (f"heads.{name}.{change}" for change in changes(old.alone[name], new.alone[name]))
        if (before := old.heads[name].weight) != (after := new.heads[name].weight):
            yield f"heads.{name}.weight: {before:.15g} -> {after:.15g}"
    if set(old.heads) == set(new.heads) and list(old.heads) != list(new.heads):
        yield "heads: reordered, which moves the columns of the decisions, and ties between the heads"
    olds, news = (unordered(each.model_dump() for each in spec.constraints) for spec in (old, new))
    yield from (f"constraints: removed {item}" for item in sorted(olds - news))
    yield from (f"constraints: added {item}" for item in sorted(news - olds))
    if bool(old.deployed) != bool(new.deployed):
        yield f"deployed: {'added' if new.deployed else 'removed'}"


def _are_comparable(old: Spec, new: Spec) -> bool:
    """Whether they have the same heads, whose scores can be matched by label."""
    if not (isinstance(old, JointSpec) and isinstance(new, JointSpec)) or set(old.heads) != set(new.heads):
        return False
    pairs = ((old.alone[name], new.alone[name]) for name in old.heads)
    return all(was.output.kind == now.output.kind and set(was.columns) == set(now.columns) for was, now in pairs)


def _decisions(problem: JointProblem, rows: Mapping[str, Rows], work: Work) -> dict[int, Decision]:
    """Of the rows that are good and were settled."""
    decoded = problem.decode(problem.screen(Rows(None, heads=rows), mark=True), Control(work=work), mark=True)
    found: dict[int, Decision] = {}
    for member, own in zip(problem.members, decoded.heads, strict=True):
        for piece in own.ranks[0]:
            found |= dict.fromkeys(piece.rows[piece.answer.status == Status.INFEASIBLE].tolist())
            kept = piece.answer.status == Status.OPTIMAL
            outputs = member.space.outputs(piece.answer.picks[kept], piece.shape)
            for row, output in zip(piece.rows[kept].tolist(), outputs, strict=True):
                found.setdefault(row, {})[member.name] = output
    return found


def comparing(spec: Spec) -> Callable[[Decision], Decision]:
    """Gives a decision the form in which equal ones of two specs compare equal."""
    if not isinstance(spec, JointSpec):
        return partial(comparable, space_of(spec))
    spaces = {name: space_of(spec.alone[name]) for name in sorted(spec.heads)}
    return lambda found: found and {name: space.canonical(found[name]) for name, space in spaces.items()}


def _drawn(context: Context, longest: int, rng: np.random.Generator) -> list[Scores]:
    probing = context.head.space.probing
    shape = probing.shapes(longest)[-1]
    count = max(1, min(budgets.ROUND_ROWS, budgets.ROUND_NUMBERS // (shape[0] * shape[1])))
    return [
        row for probe in probes_of(context, (probing.draw(shape, rng) for _ in range(count))) for row in probe.scores
    ]


def _as_rows(
    spec: JointSpec, of: JointSpec, scores: Mapping[str, list[Scores]], inputs: Mapping[str, RowInputs]
) -> dict[str, Rows]:
    """From scores that are in the order of the columns `of` a spec."""
    rows = {}
    for name, alone in spec.alone.items():
        order = [of.alone[name].columns.index(column) for column in alone.columns]
        own = np.array(scores[name])[..., order] if len(order) > 1 else scores[name]
        rows[name] = Rows(own, inputs={key: inputs[name][key] for key in alone.inputs})
    return rows


def joint_difference(old: Spec, new: Spec) -> Witness | str:
    """A witness, or why there is none."""
    if not _are_comparable(old, new):
        return "The two specs take different scores, so their decisions cannot be compared."
    assert isinstance(old, JointSpec) and isinstance(new, JointSpec)
    shared = {name: SharedRows(old.alone[name], new.alone[name]) for name in old.heads}
    if apart := [name for rows in shared.values() for name in rows.apart]:
        return f"The ranges of {listing(apart)} do not meet, so no row is decided by both specs."
    problems = [JointProblem(spec, "plain") for spec in (old, new)]
    contexts = {name: Context(own) for name, own in old.alone.items()}
    settings = {name: list(rows.to_search()) for name, rows in shared.items()}
    as_old, as_new = comparing(old), comparing(new)
    rng, work = np.random.default_rng(0), Work(budgets.PROBE_WORK)
    for turn in range(budgets.SEARCH_ROUNDS):
        drawn = {name: _drawn(context, 1 + turn % 4, rng) for name, context in contexts.items()}
        scores = {name: own[: min(map(len, drawn.values()))] for name, own in drawn.items()}
        inputs = {name: own[turn % len(own)] for name, own in settings.items()}
        try:
            was, now = (_decisions(each, _as_rows(each.spec, old, scores, inputs), work) for each in problems)
        except ScoreError:  # the new kind of score has another shape
            break
        for row in sorted(was.keys() & now.keys()):
            if as_old(was[row]) != as_new(now[row]):
                witness = {"scores": {name: own[row] for name, own in scores.items()}, "old": was[row], "new": now[row]}
                return witness | ({"inputs": given} if (given := {k: own for k, own in inputs.items() if own}) else {})
    return "A search found no scores on which one row is decided differently. That is no proof."

"""For each target: print the decision, run it on probes, and say what was and was not run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np

from decispec.decoder import Decoder, problem_of
from decispec.exporting import databases
from decispec.exporting.decision import GIVEN, build
from decispec.exporting.dialects import DIALECTS
from decispec.exporting.expression import Expr, Steps
from decispec.exporting.probes import Prober
from decispec.exporting.table import Table
from decispec.exporting.trial import Answers, hold_against


@dataclass(frozen=True)
class Exported:
    """The text of a query or the bytes of a model, and what is known of it."""

    content: str | bytes
    done: list[str] = field(default_factory=list)
    not_done: list[str] = field(default_factory=list)


def to_sql(decoder: Decoder, dialect: str, table_name: Sequence[str]) -> Exported:
    from decispec.exporting import sql

    spec, head, steps = decoder.spec, problem_of(decoder).head, Steps()
    table, title = Table(spec), DIALECTS[dialect].title
    table.require_distinct(DIALECTS[dialect])
    decision = build(head, table.scores(steps), steps)
    exported = Exported(sql.query(decision, spec.actions, sql.Printer(dialect), table_name, table.id))
    installed = databases.installed()
    if dialect not in installed:
        exported.not_done.append(
            f"Not run on {title}: the query was only parsed, by {sql.parsed_by(str(exported.content), dialect)}."
        )
    if not installed:
        return exported

    # A stand-in may take two of the names for one, so its columns are numbered.
    engine = dialect if dialect in installed else next(iter(installed))
    names = {name: name if engine == dialect else f"c{i}" for i, name in enumerate(table.names)}
    own_name = table_name if engine == dialect and len(table_name) == 1 else ["scores"]
    printer = sql.Printer(engine, names)
    probes, are_checks = Prober(head).probes()
    columns, probes = table.holding(probes)
    rows = installed[engine].run(
        sql.query(decision, spec.actions, printer, own_name, table.id),
        printer.name(own_name[0]),
        {printer.name(names[name]): values for name, values in columns.items()},
    )
    *_, actions, losses, statuses = zip(*rows, strict=True)
    places = {None: -1} | {action: place for place, action in enumerate(spec.actions)}
    found = Answers(np.array([places[each] for each in actions]), np.array(losses, float), np.array(statuses))
    where = installed[engine].title + ("" if engine == dialect else ", with the same formulas in its dialect")
    exported.done.append(hold_against(decoder, probes, are_checks, found, where))
    return exported


def to_onnx(decoder: Decoder) -> Exported:
    from decispec.exporting import graph

    spec, head, steps = decoder.spec, problem_of(decoder).head, Steps()
    given = steps.each(GIVEN, "raw", spec.columns, [Expr("score", value=i) for i in range(len(spec.columns))])
    content = graph.model(build(head, given, steps), spec)
    if not find_spec("onnxruntime"):
        return Exported(
            content, not_done=["Not run, since onnxruntime is not installed: it only passed ONNX's checker."]
        )
    import onnxruntime

    probes, are_checks = Prober(head).probes()
    feed = {graph.SCORES: probes.scores if spec.scores.positive is None else probes.scores[:, 0], **probes.inputs}
    feed |= {name: np.array([text or "" for text in feed[name]], object) for name in spec.text_inputs}
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    found = Answers(*session.run(list(graph.RESULTS), feed))
    return Exported(
        content, [hold_against(decoder, probes, are_checks, found, f"onnxruntime {onnxruntime.__version__}")]
    )

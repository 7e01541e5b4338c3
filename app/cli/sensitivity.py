"""`sensitivity`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from decispec.cli.console import (
    ChunkRows,
    Jobs,
    ScoresPath,
    SpecPath,
    TextOrJson,
    misuse,
    print_json,
    printable,
    progress,
    say,
    spare_inputs,
)
from decispec.evaluation.summary import aligned
from decispec.evaluation.wording import amount, percent
from decispec.sensitivity.doubts import doubt_of
from decispec.sensitivity.outcome import Outcome, outcome_of
from decispec.sensitivity.sweep import Sweep, Tally, refuse_unfit
from decispec.solver.answer import Control, cores
from decispec.spec.fields import to_number
from decispec.verify.run import sound_spec

if TYPE_CHECKING:  # pyarrow is slow to load
    from decispec.io.files.scores import Chunk

_MOST_MOVES = 4


def _range_of(text: str) -> tuple[str, float, float]:
    name, _, ends = text.partition("=")
    if ends.count(":") != 1:
        raise misuse(f"--param takes NAME=LOW:HIGH, such as lgd=0.4:0.8, not {text!r}")
    try:
        low, high = map(to_number, ends.split(":"))
    except ValueError as error:
        raise misuse(f"in --param {text}: {error}") from None
    if low >= high:
        raise misuse(f"in --param {text}, LOW must be below HIGH")
    return name.strip(), low, high


def sensitivity(
    spec: SpecPath,
    scores: ScoresPath,
    param: Annotated[list[str], typer.Option(metavar="NAME=LOW:HIGH", help="Give it again for each other param.")],
    steps: Annotated[int, typer.Option(min=2, max=1000, help="How many values to try, the ends included.")] = 9,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Every row's breakpoints, as .csv, .jsonl or .parquet.")
    ] = None,
    form: Annotated[TextOrJson, typer.Option("--format")] = TextOrJson.text,
    jobs: Jobs = None,
    chunk_rows: ChunkRows = None,
) -> None:
    """Show how many decisions change across a param's range, and what keeping today's would cost."""
    from decispec.io.files import decisions
    from decispec.io.files.atomic import whole_file
    from decispec.io.files.heads import any_chunks, open_any
    from decispec.io.files.scores import in_file
    from decispec.sensitivity.table import breakpoint_table
    from decispec.solver.threads import in_order

    ranges = list(map(_range_of, param))
    if (written_as := decisions.format_of(output)) is None:
        raise misuse(f"cannot write {output}: the extension must be one of {', '.join(decisions.FORMATS)}")
    sound = sound_spec(spec, needs_policy=False)
    refuse_unfit(sound)
    spare_inputs(output, scores, spec, *sound.files)
    sweeps = [Sweep(doubt_of(sound, *each, steps)) for each in ranges]
    if output and not all(sweep.has_row_breakpoints for sweep in sweeps):
        raise misuse("-o needs costs that are linear in the param, no rule that reads it, and no `batch`")
    tallies = [Tally.empty(sweep.doubt) for sweep in sweeps]

    with (
        open_any(sound, scores) as source,
        in_file(source.name),
        progress("deciding", None if sound.has_sequences else source.rows) as advance,
    ):
        control = Control(jobs=jobs or cores())

        def work(chunk: Chunk) -> tuple[tuple[Tally, ...], Any]:
            rows = chunk.load()
            own, found = zip(*(sweep.over(rows, control) for sweep in sweeps), strict=True)
            if not output:
                return own, None
            table = breakpoint_table(list(zip(sweeps, found, strict=True)), rows, chunk.first)
            return own, decisions.encode(table, written_as)

        def tallied() -> Iterator[Any]:
            with closing(in_order(work, any_chunks(sound, source, rows=chunk_rows), control)) as parts:
                for own, encoded in parts:
                    for tally, part in zip(tallies, own, strict=True):
                        tally.add(part)
                    advance(own[0].rows)
                    yield encoded

        if output:
            with whole_file(output) as file:
                decisions.write(tallied(), written_as, file)
        else:
            list(tallied())
        outcomes = list(map(outcome_of, sweeps, tallies))
    if form is TextOrJson.json:
        print_json(list(map(asdict, outcomes)))
    else:
        say("\n\n".join("\n".join(map(printable, _worded(*each))) for each in zip(sweeps, outcomes, strict=True)))


def _worded(sweep: Sweep, found: Outcome) -> Iterator[str]:
    name, doubt, ends = found.param, sweep.doubt, (found.values[0], found.values[-1])
    some = percent(found.changed) if sweep.has_row_breakpoints else f"at least {percent(found.changed)}"
    yield f"As {name} goes from {doubt.low:.12g} to {doubt.high:.12g}, {some} of {found.rows:,} decisions change."
    if (worst := max(found.values, key=lambda each: each.excess)).excess > 0:
        cost = f"{amount(worst.excess)} a row more than the best ones, at {name} = {worst.value:.12g}"
        yield f"To keep today's decisions costs {'at most' if sweep.has_row_breakpoints else 'as much as'} {cost}."
    rows = [
        [
            f"{each.value:.12g}" + " (today)" * (each.value == found.today),
            percent(each.changed),
            *map(amount, (each.kept, each.best, each.excess)),
        ]
        for each in found.values
    ]
    yield from ["", *aligned([[name, "decisions changed", "loss if kept", "least loss", "excess"], *rows]), ""]
    for end in ends:
        if moves := [f"{move.rows:,} from {move.old} to {move.new}" for move in end.moves]:
            yield f"At {end.value:.12g}: {', '.join(moves[:_MOST_MOVES])}{', ...' if moves[_MOST_MOVES:] else '.'}"
    yield from _on_breakpoints(sweep, found)


def _on_breakpoints(sweep: Sweep, found: Outcome) -> Iterator[str]:
    name, doubt = found.param, sweep.doubt
    if sweep.spec.decides_together and sweep.spec.table.weight:
        yield "A plan under batch limits counts each row once, so by the rows' weights another may cost less."
    if doubt.is_in_rules:
        yield f"Sampled at these values only, since a `forbid` or a limit reads {name}."
        yield "Today's decisions may break that rule at another value, and so cost less than any that keep to it."
    elif not doubt.is_linear:
        yield f"Sampled at these values only, since a cost is not linear in {name}."
    else:
        below = doubt.low if found.nearest_below is None else found.nearest_below
        above = doubt.high if found.nearest_above is None else found.nearest_above
        count = f" The range holds {found.breakpoints:,} exact breakpoints." if found.breakpoints else ""
        yield f"All of today's decisions stay optimal from {below:.9g} to {above:.9g}.{count}"

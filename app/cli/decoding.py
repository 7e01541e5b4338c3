"""`decode`."""

from __future__ import annotations

import json
import math
import sys
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from decispec.cli.console import (
    ChunkRows,
    Jobs,
    ScoresPlace,
    SpecPath,
    misuse,
    printable,
    progress,
    say,
    spare_inputs,
)
from decispec.cli.limits import limit_notes
from decispec.decoder import ONE_ROW, Decoder, decide
from decispec.io.result_table import plain
from decispec.solver.answer import Control, cores
from decispec.spec.errors import missing_extra
from decispec.spec.heads import one_output

if TYPE_CHECKING:  # pyarrow is slow to load
    import pyarrow as pa

    from decispec.io.files.opening import Source
    from decispec.io.files.scores import Chunk

_PREVIEW_ROWS = 40


class Engine(StrEnum):
    """The values of `--engine`."""

    auto = "auto"
    cpsat = "cpsat"


class OnError(StrEnum):
    """The values of `--on-error`."""

    raise_ = "raise"
    mark = "mark"


@dataclass
class _Summary:
    """What is said on standard error once every row is decided."""

    statuses: Counter[str] = field(default_factory=Counter)
    loss: float = 0.0
    losses: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, table: pa.Table) -> None:
        import pyarrow.compute as pc

        if "rank" in table.column_names:
            table = table.filter(pc.equal(table["rank"], 1))
        self.statuses.update({each["values"]: each["counts"] for each in table["status"].value_counts().to_pylist()})
        self.loss += pc.sum(table["expected_loss"]).as_py() or 0.0
        self.losses += pc.count(table["expected_loss"]).as_py()

    def show(self) -> None:
        statuses = "".join(f", {count:,} {status}" for status, count in self.statuses.most_common())
        mean = f"; mean expected loss {self.loss / self.losses:.4f}" if self.losses else ""
        for line in (f"{self.statuses.total():,} rows{statuses}{mean}", *self.notes):
            say(line, stderr=True)


def decode(
    spec: SpecPath,
    scores: ScoresPlace,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .csv, .jsonl or .parquet file.")] = None,
    engine: Annotated[Engine, typer.Option(help="`cpsat` sends every row to OR-Tools.")] = Engine.auto,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="The K best outputs of each row.")] = None,
    on_error: Annotated[OnError, typer.Option(help="`mark` sets a bad row's status and goes on.")] = OnError.raise_,
    time_limit: Annotated[float | None, typer.Option(min=0, help="Seconds for a row, or a batch.")] = None,
    details: Annotated[bool, typer.Option("--details", help="Add the method, bound, errors and runner-up.")] = False,
    jobs: Jobs = None,
    chunk_rows: ChunkRows = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Decode Parquet on this Dask cluster.")
    ] = None,
) -> None:
    """Decide every row of a score file."""
    from decispec.io.files import decisions
    from decispec.io.files.atomic import whole_file
    from decispec.io.files.heads import any_chunks, open_any
    from decispec.io.files.scores import in_file
    from decispec.solver.threads import in_order

    if (form := decisions.format_of(output)) is None:
        raise misuse(f"cannot write {output}: the extension must be one of {', '.join(decisions.FORMATS)}")
    if time_limit is not None and math.isnan(time_limit):
        raise misuse("--time-limit takes a number of seconds")
    decoder, summary = Decoder(spec, engine.value), _Summary()
    if scheduler:
        one_output(decoder.spec, "decoding on a Dask cluster")
    is_url = "://" in scores and not Path(scores).exists()
    if is_url and not scheduler:
        raise misuse(f"{scores} is a URL, which only --scheduler reads; download it, or pipe it to -")
    spare_inputs(output, Path(scores.removeprefix("file://")), spec, *decoder.spec.files)
    is_preview = output is None and sys.stdout.isatty()
    if is_preview:
        form = "table"
    mark = on_error is OnError.mark
    details = details or time_limit is not None  # a row that is stopped early needs its bound

    with (
        nullcontext() if is_url else open_any(decoder.spec, Path(scores)) as source,
        in_file(source.name if source else scores),
        progress("decoding", source.rows if source and not decoder.spec.has_sequences else None) as advance,
    ):
        control = Control(time_limit, jobs or cores(), advance)

        def work(chunk: Chunk) -> Iterator[tuple[Any, Any]]:
            results = decide(decoder, chunk.load(), control, top or 1, mark)
            summary.notes += limit_notes(results[0])
            if decoder.spec.decides_together and len(results[0]) == 1:
                summary.notes.append(f"warning: {ONE_ROW}")
            tables = results.tables(chunk.first, details, ranked=top is not None)
            parts = ((table, decisions.encode(table, form)) for table in tables)
            return chain([next(parts)], parts)  # there are more only where --top is beyond the outputs

        def encoded(parts: Iterator[Iterator[tuple[Any, Any]]]) -> Iterator[Any]:
            for table, part in chain.from_iterable(parts):
                summary.add(table)
                yield part

        if scheduler or source is None:
            options = {"top": top, "mark": mark, "time_limit": time_limit, "details": details}
            tables = _on_cluster(str(scheduler), decoder, source or scores, **options)
            parts = (iter([(table, decisions.encode(table, form))]) for table in tables)
        else:
            parts = in_order(work, any_chunks(decoder.spec, source, rows=chunk_rows), control)
        with closing(parts):
            if is_preview:
                shown = [row for table in encoded(parts) for row in table.slice(0, _PREVIEW_ROWS).to_pylist()]
            else:
                with whole_file(output) as file:
                    decisions.write(encoded(parts), form, file)
    if is_preview:
        _preview(shown[:_PREVIEW_ROWS], summary.statuses.total() * (top or 1))
    summary.show()


def _on_cluster(
    address: str, decoder: Decoder, source: Source | str, **options: Any
) -> Generator[pa.Table, None, None]:
    from decispec.dask.partitions import plan
    from decispec.dask.sources import of_parquet, open_parquet
    from decispec.io.files.parquet import Parquet

    if not isinstance(source, Parquet | str):
        raise misuse("--scheduler needs a Parquet file or folder that the workers can read")
    partitions = of_parquet(open_parquet(source) if isinstance(source, str) else source)
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise missing_extra("dask", "--scheduler") from None
    try:
        client = Client(address, timeout=10)
    except ValueError as error:
        raise misuse(f"--scheduler takes an address such as tcp://HOST:8786, not {address!r}: {error}") from None

    with client:
        window = 2 * max(1, sum(client.nthreads().values()))
        pending: deque[Any] = deque()
        try:
            tables = plan(decoder, partitions, **options).tables
            if decoder.spec.decides_together:  # in one graph, so that a group that spans partitions is solved once
                pending.extend(client.compute(tables))
            else:
                for table in tables:
                    pending.append(client.compute(table))
                    if len(pending) > window:
                        yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except KilledWorker as error:
            raise OSError(f"the cluster gave up on a partition: {error}") from None


def _preview(rows: list[dict[str, Any]], total: int) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def cell(value: object) -> Text:
        if isinstance(value, float):
            return Text(f"{value:.4f}", justify="right")
        if isinstance(value, list):
            are_words = value and all(isinstance(item, str) and " " not in item for item in value)
            value = " ".join(value) if are_words else json.dumps(plain(value), ensure_ascii=False)
        return Text("" if value is None else printable(str(value)))

    table = Table(*(Column(name, overflow="fold") for name in (rows[0] if rows else ())), box=None)
    for row in rows:
        table.add_row(*map(cell, row.values()))
    Console().print(table)
    if total > len(rows):
        say((f"... and {total - len(rows):,} more; use -o FILE or a pipe for all of them", "dim"))

"""The databases that run in this process, on which a query is tried."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from decispec.exporting.decision import ExportError
from decispec.solver.arrays import Array

Columns = Mapping[str, Array]  # by their quoted names; float64 with a mask for NULL, or texts and None


class Database(NamedTuple):
    """`run` takes a query, the quoted name of the table that it reads, and that table's columns."""

    title: str
    run: Callable[[str, str, Columns], Sequence[Sequence[Any]]]


def _on_sqlite(query: str, table: str, columns: Columns) -> Sequence[Sequence[Any]]:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            rows = zip(*(values.tolist() for values in columns.values()), strict=True)
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
            return database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise ExportError(f"nothing was exported, since SQLite cannot run the query: {error}") from None


def _on_duckdb(query: str, table: str, columns: Columns) -> Sequence[Sequence[Any]]:
    import duckdb
    import pyarrow as pa

    arrays = [
        pa.array(values, pa.string())
        if values.dtype == np.object_
        else pa.array(np.asarray(values), mask=np.ma.getmaskarray(values))
        for values in columns.values()
    ]
    listed = ", ".join(f"c{i} AS {name}" for i, name in enumerate(columns))
    with duckdb.connect(config={"threads": 1}) as database:
        try:
            database.register("probe rows", pa.table(arrays, [f"c{i}" for i in range(len(arrays))]))
            database.execute(f'CREATE TABLE {table} AS SELECT {listed} FROM "probe rows"')
            database.unregister("probe rows")
            return database.execute(query).fetchall()
        except duckdb.Error as error:
            raise ExportError(f"nothing was exported, since DuckDB cannot run the query: {error}") from None


def _sqlite_has_logarithms() -> bool:
    with closing(sqlite3.connect(":memory:")) as database:
        return ("ENABLE_MATH_FUNCTIONS",) in database.execute("PRAGMA compile_options").fetchall()


def installed() -> dict[str, Database]:
    """By dialect. The first stands in for a dialect that has none."""
    found = {}
    if _sqlite_has_logarithms():
        found["sqlite"] = Database(f"SQLite {sqlite3.sqlite_version}", _on_sqlite)
    if find_spec("duckdb"):
        found["duckdb"] = Database(f"DuckDB {version('duckdb')}", _on_duckdb)
    return found

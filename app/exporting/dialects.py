"""Where the SQL dialects differ. sqlglot knows how each quotes a name and a text."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal


def _plain(number: float) -> str:
    """Without an exponent most engines read a decimal, and one of many digits may not come back as the same float."""
    text = repr(number)
    return f"{text}e0" if len(text) > 15 and "e" not in text else text


def _for_sqlite(number: float) -> str:
    """SQLite reads a few decimals as the float next to theirs. A quotient of whole numbers is rounded rightly."""
    with closing(sqlite3.connect(":memory:")) as database:
        (read,) = database.execute("SELECT CAST(? AS REAL)", [repr(number)]).fetchone()
    top, bottom = Decimal(repr(number)).as_integer_ratio()
    return f"({top}.0 / {bottom}.0)" if read != number and max(abs(top), bottom) < 2**53 else repr(number)


def _ascii_folded(name: str) -> bytes:
    return name.encode().lower()


@dataclass(frozen=True)
class Dialect:
    """The templates take SQL, and never a user's text."""

    title: str
    double: str
    text: str
    read_number: str = "CAST({0} AS {double})"  # where it can be, a cell that is no number is NULL
    read_text: str = r"TRIM(CAST({0} AS {text}), E' \t\r\n')"
    number: Callable[[float], str] = _plain
    infinity: str = "CAST('{sign}inf' AS {double})"
    is_minus_zero: str = "ATAN2({0}, -1) < 0"  # asked only of a zero
    least: str = "LEAST"
    greatest: str = "GREATEST"
    fence: str = ""  # keeps the planner from copying a subquery's formulas into each place that reads them
    raises_on_underflow: bool = False
    name_key: Callable[[str], object] = str.lower  # names with the same key are one column
    unwritable: tuple[str, ...] = ("\0",)


DIALECTS = {
    "duckdb": Dialect(
        "DuckDB",
        "DOUBLE",
        "VARCHAR",
        read_number="TRY_CAST({0} AS {double})",
        read_text=(  # whole numbers beside a gap are often saved as floats, and the gap as NaN
            "CASE WHEN TYPEOF({0}) NOT IN ('DOUBLE', 'FLOAT') OR CAST({0} AS {text}) NOT LIKE '%nan' "
            f"THEN {Dialect.read_text} END"
        ),
        name_key=_ascii_folded,
    ),
    "sqlite": Dialect(
        "SQLite",
        "REAL",
        "TEXT",
        read_number="CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS {double}) END",  # a bare CAST gives 0
        read_text="TRIM(CAST({0} AS {text}), CHAR(32, 9, 13, 10))",
        number=_for_sqlite,
        infinity="{sign}9e999",
        least="MIN",
        greatest="MAX",
        fence="LIMIT -1 OFFSET 0",
        name_key=_ascii_folded,
    ),
    "postgres": Dialect(
        "PostgreSQL",
        "DOUBLE PRECISION",
        "TEXT",
        number=repr,
        fence="OFFSET 0",
        raises_on_underflow=True,
        name_key=lambda name: name.encode()[:63],
    ),
    "bigquery": Dialect(
        "BigQuery",
        "FLOAT64",
        "STRING",
        read_number="SAFE_CAST({0} AS {double})",
        read_text="TRIM(CAST({0} AS {text}))",
        number=repr,
    ),
    "snowflake": Dialect(
        "Snowflake", "DOUBLE", "VARCHAR", read_text=r"TRIM(CAST({0} AS {text}), ' \t\r\n')", name_key=str
    ),
    "spark": Dialect(
        "Spark",
        "DOUBLE",
        "STRING",
        read_number="TRY_CAST({0} AS {double})",
        read_text=r"TRIM(BOTH ' \t\r\n' FROM CAST({0} AS {text}))",
        is_minus_zero="CAST({0} AS {text}) = '-0.0'",
        unwritable=("\0", "${"),  # Spark puts a variable's value in the place of ${name}, even between quotes
    ),
}

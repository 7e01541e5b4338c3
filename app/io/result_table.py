"""From an Arrow table of decisions back to plain Python, and to pandas."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # both are slow to load
    import pandas
    import pyarrow as pa


def plain(cell: object) -> object:
    """An Arrow cell in the form of `Result.outputs`, where a labelled arc is a pair. Entities stay records."""
    if isinstance(cell, list) and cell and isinstance(cell[0], dict) and "probability" not in cell[0]:
        return [list(arc.values()) for arc in cell]
    return cell


def to_pandas(table: pa.Table) -> pandas.DataFrame:
    """Lists stay lists, where Arrow would make arrays of them, and floats of a matching's columns."""
    import pandas
    import pyarrow as pa

    frame = table.to_pandas()
    if pa.types.is_integer(table["id"].type) and table["id"].null_count:  # floats would round large ids
        frame["id"] = pandas.array(table["id"].to_pylist(), "UInt64" if table["id"].type == pa.uint64() else "Int64")
    for name in table.column_names[1:]:
        if pa.types.is_list(table[name].type):
            frame[name] = pandas.Series([plain(cell) for cell in table[name].to_pylist()], dtype=object)
    return frame

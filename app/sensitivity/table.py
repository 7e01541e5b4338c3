"""Breakpoints as the rows of a file."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from decispec.sensitivity.breakpoints import Breakpoints
from decispec.sensitivity.sweep import Sweep
from decispec.solver.arrays import Ints
from decispec.solver.rows import Rows


def breakpoint_table(found: list[tuple[Sweep, list[Breakpoints]]], rows: Rows, first_id: int) -> pa.Table:
    """By row, param and value. Its schema depends on the spec alone, so that chunks fit together."""
    head = found[0][0].today.head

    def decisions(each: Breakpoints, picks: Ints) -> pa.Array:
        shape = head.shape(each.block)
        return head.space.to_arrow(lambda: head.space.outputs(picks, shape), lambda: head.space.indices(picks, shape))

    decision = head.space.to_arrow(list, lambda: head.space.blank_indices(0, 1)).type
    schema = pa.schema(
        {"row": pa.int64(), "param": pa.string(), "value": pa.float64(), "below": decision, "above": decision}
    )
    parts = [schema.empty_table()]
    for sweep, own in found:
        for each in own:
            places, below, above = each.changes
            names = pa.repeat(sweep.doubt.name, len(places))
            columns = [each.block.rows[places], names, each.values, decisions(each, below), decisions(each, above)]
            parts.append(pa.table(columns, schema=schema))
    table = pa.concat_tables(parts).sort_by([(key, "ascending") for key in ("row", "param", "value")])
    places = np.asarray(table["row"].to_numpy())
    return table.set_column(0, "id", pa.array(first_id + places) if rows.ids is None else rows.ids.take(places))

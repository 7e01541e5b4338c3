"""Breakpoints as the rows of a file."""

from __future__ import annotations

from functools import partial

import numpy as np
import pyarrow as pa

from decispec.sensitivity.breakpoints import Breakpoints
from decispec.sensitivity.sweep import Sweep
from decispec.solver.arrays import Ints, Shape
from decispec.solver.joint.member import Member
from decispec.solver.rows import Rows


def breakpoint_table(found: list[tuple[Sweep, list[Breakpoints]]], rows: Rows, first_id: int) -> pa.Table:
    """By row, param and value. Its schema depends on the spec alone, so that chunks fit together."""
    fields = {"row": pa.int64(), "param": pa.string(), "value": pa.float64()}
    for member in found[0][0].today.members:
        decision = member.space.to_arrow(list, partial(member.space.blank_indices, 0, 1)).type
        fields |= {f"{member.name}_{side}" if member.name else side: decision for side in ("below", "above")}
    schema = pa.schema(fields)
    parts = [schema.empty_table()]
    for sweep, own in found:
        for each in own:
            columns = [each.rows, pa.repeat(sweep.doubt.name, len(each.rows)), each.values]
            heads = each.objective
            for part, *sides in zip(heads.parts, heads.split(each.below), heads.split(each.above), strict=True):
                columns += [_decisions(part.member, picks, part.shape) for picks in sides]
            parts.append(pa.table(columns, schema=schema))
    table = pa.concat_tables(parts).sort_by([(key, "ascending") for key in ("row", "param", "value")])
    places = np.asarray(table["row"].to_numpy())
    return table.set_column(0, "id", pa.array(first_id + places) if rows.ids is None else rows.ids.take(places))


def _decisions(member: Member, picks: Ints, shape: Shape) -> pa.Array:
    space = member.space
    return space.to_arrow(lambda: space.outputs(picks, shape), lambda: space.indices(picks, shape))

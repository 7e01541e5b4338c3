"""What `decode` says of a batch's limits."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decispec.result import Result
from decispec.solver.batch.groups import worded
from decispec.solver.batch.plan import LimitUse

_MOST_LINES = 6  # for one limit
_DEAREST_SHOWN = 3


def _line(use: LimitUse) -> str:
    where = f", where {worded(use.group)}" if use.group else ""
    saving = "" if use.saving is None else f"; easing it by one would save {use.saving:.4g}"
    verdict = f"binds{saving}" if use.binds else "does not bind"
    return f"{use.name}{where}: {use.limit}; used {use.used:.10g}; {verdict}"


def limit_notes(result: Result) -> Iterator[str]:
    by_name: dict[str, list[LimitUse]] = {}
    for use in result.limits:
        by_name.setdefault(use.name, []).append(use)
    for name, uses in by_name.items():
        if len(uses) <= _MOST_LINES:
            yield from map(_line, uses)
            continue
        groups = {tuple(use.group.values()) for use in uses}
        binding = sorted((use for use in uses if use.binds), key=lambda use: -(use.saving or 0))
        yield f"{name}: binds in {len(binding):,} of {len(groups):,} groups" + ", such as:" * bool(binding)
        yield from (f"  {_line(use)}" for use in binding[:_DEAREST_SHOWN])
    if by_name and "feasible" in result.status and result.bound is not None:
        totals = np.asarray(result.value if result.expected_loss is None else result.expected_loss)
        yield f"time ran out: a better plan could save at most {abs(np.nansum(totals - result.bound)):.4g} in all"

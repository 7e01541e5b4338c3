"""The public result of `select`, and its tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from decispec.evaluation.summary import aligned
from decispec.selecting.checkpoints import Checkpoint, switches, winner
from decispec.spec.errors import printable


@dataclass(frozen=True)
class Selection:
    """`best` is the chosen checkpoint's position. `checkpoints` are those that were read, in their order."""

    best: int
    checkpoints: tuple[Checkpoint, ...] = field(repr=False)
    stopped: bool  # the patience ran out at the last of them
    _marks: dict[str, float] = field(repr=False)
    _has_costs: bool = field(repr=False)

    @property
    def _ranked(self) -> list[Checkpoint]:
        return sorted(self.checkpoints, key=lambda each: each.score)

    @property
    def _switches(self) -> Iterator[tuple[float, Checkpoint]]:
        return switches(self.checkpoints, max(self._marks.values()))

    def to_dict(self) -> dict[str, Any]:
        return {
            "selected": self.checkpoints[self.best].name,
            "best": self.best,
            "stopped_at": self.checkpoints[-1].name if self.stopped else None,
            "checkpoints": list(map(asdict, self._ranked)),
            "penalties": [
                {"name": name, "penalty": at, "selected": winner(self.checkpoints, at).name}
                for name, at in self._marks.items()
            ],
            "switches": [{"from_penalty": at, "selected": each.name} for at, each in self._switches],
        }

    def _means(self) -> list[str]:
        columns = {"score": "score", "plain": "plain", "accuracy": "accuracy", "macro-F1": "macro_f1"}
        columns |= {"calibration error": "calibration_error"} | ({"mean cost": "charged"} if self._has_costs else {})
        rows = [[each.name, *(f"{getattr(each, key):.4f}" for key in columns.values())] for each in self._ranked]
        return aligned([["checkpoint", *columns], *rows])

    def _path(self) -> list[str]:
        marks = [(at, name) for name, at in self._marks.items() if name != "none"]
        events = [(at, f"{name} penalty", winner(self.checkpoints, at)) for at, name in marks]
        events += [(at, "the choice changes" if at else "no penalty", each) for at, each in self._switches]
        rows = [[what, f"{at:.4f}", each.name] for at, what, each in sorted(events, key=lambda event: event[0])]
        return aligned([["as the penalty grows", "effective penalty", "selected"], *rows])

    def __str__(self) -> str:
        lines = [f"Selected: {self.checkpoints[self.best].name}"]
        if self.stopped:
            lines.append(f"The patience ran out at {self.checkpoints[-1].name}; no later checkpoint was read.")
        lines += ["", *self._means(), "", *self._path()]
        if "infimal" in self._marks:
            lines += [
                "",
                "Above the infimal penalty, every correct forecast scores better than every incorrect one.",
                "That is a guarantee on single forecasts, not a promise of a better model.",
            ]
        return "\n".join(map(printable, lines))

"""`--head`, for the commands that work on one head's scores."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from decispec.cli.console import misuse
from decispec.spec.errors import listing, suggest
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec

if TYPE_CHECKING:  # pyarrow is slow to load
    from decispec.io.files.opening import Source

HeadName = Annotated[str | None, typer.Option(metavar="NAME", help="Which one, where the spec has `heads`.")]


def chosen_head(spec: Spec, name: str | None) -> Spec:
    if not isinstance(spec, JointSpec):
        if name is not None:
            raise misuse("--head is for a spec with `heads`")
        return spec
    if name is None:
        raise misuse(f"each head has its own scores; choose one of {listing(spec.heads)} with --head")
    if name not in spec.heads:
        raise misuse(f"there is no head {name!r}; {suggest(name, spec.heads)}")
    return spec.alone[name]


@contextmanager
def open_for(whole: Spec, name: str | None, own: Spec, path: Path) -> Iterator[tuple[Spec, Source]]:
    """The file, and `own` with the place of its scores there. It is the spec, or its head of that name."""
    from decispec.io.files.heads import open_any, reader_of
    from decispec.io.files.scores import in_file

    with open_any(own if name is None else whole, path) as source, in_file(source.name):
        if isinstance(whole, JointSpec) and name is not None:
            own = own.replace(table=reader_of(whole, name, source).table)
        yield own, source

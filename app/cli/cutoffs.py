"""`cutoffs`."""

from __future__ import annotations

from decispec import closed_forms
from decispec.cli.console import Notation, NotationOption, SpecPath, show_formulas


def cutoffs(spec: SpecPath, form: NotationOption = Notation.text) -> None:
    """Derive a choice's cut-offs in its params and inputs, and when each action is ever the best."""
    show_formulas(closed_forms.cutoffs(spec), form)

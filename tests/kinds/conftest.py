import pytest

import decispec


@pytest.fixture
def add_kind(monkeypatch):
    """Puts a model among the kinds of its section, for one test."""

    def add(section, model):
        monkeypatch.setattr(section, "models", list(section.models))
        section.add(model)
        rebuild()

    def rebuild():
        for model in (decispec.spec.Subset, decispec.Spec):
            model.model_rebuild(force=True)

    yield add
    monkeypatch.undo()
    rebuild()

"""The solver's tests are of compiled kernels, unless one says otherwise. The others run as users do."""

import pytest

from decispec.solver.kernels import waiting


@pytest.fixture(autouse=True)
def compiled_kernels(monkeypatch):
    monkeypatch.setattr(waiting, "SECONDS", 0.0)

"""The tests are of compiled kernels, unless one says otherwise."""

from decispec.solver.kernels import waiting

waiting.SECONDS = 0.0

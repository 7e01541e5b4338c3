"""Tuned numba kernels: pure functions of arrays. Import them late, as numba is slow to load."""

"""Tuned numba kernels: pure functions of arrays. Import them late, as numba is slow to load.

A `table` holds costs as (rows, slots, options), and `picks` the option taken in each slot, as (rows, slots).
`verdicts`, (rows,), are FOUND, IMPOSSIBLE or DECLINED. A cost of infinity forbids an option.

Loops are written out, and `a if test else b` stands for an `if`, where that lets the compiler vectorise them.
"""

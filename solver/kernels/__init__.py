"""Tuned numba kernels: pure functions of arrays. Import them late, as numba is slow to load.

A `table` holds costs as (rows, slots, options), and `picks` the option taken in each slot, as (rows, slots).
`verdicts`, (rows,), are FOUND, IMPOSSIBLE or DECLINED. A cost of infinity forbids an option.

Loops are written out, and `a if test else b` stands for an `if`, where that lets the compiler vectorise them.
Small work runs the same code as Python, to the same digits. So no kernel calls `ndarray.sum`, whose order differs.
Sorts and assignments of arrays to slices are avoided too: each takes seconds to compile.
"""

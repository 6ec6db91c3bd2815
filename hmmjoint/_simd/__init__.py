"""Arithmetic on vector registers, one frame to a lane, and its compilation.

A traced kernel is plain Python that is run once, on symbols in place of numbers. Each operation
emits an LLVM instruction, and Numba compiles and caches the result. Python's own loops and
branches are thus unrolled or decided as it is traced; those of `control` happen when it runs.
"""

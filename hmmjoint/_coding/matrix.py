"""Parity-check matrices: what is accepted, and how large."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmjoint import _checks
from hmmjoint._coding.decoding import Graph

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_SIDE = 2**17
"""The most bits, and the most checks: twice the longest DVB-S2 code."""

MAX_ONES = 2**21
MAX_DENSE_ENTRIES = 2**31


def possible_size(n_checks: int, n_bits: int, n_ones: int) -> None:
    if not (1 <= n_checks <= MAX_SIDE and 1 <= n_bits <= MAX_SIDE):
        raise ValueError(
            f"the matrix must have from 1 to {MAX_SIDE:,} rows and columns,"
            f" got {n_checks} x {n_bits}"
        )
    if n_ones > MAX_ONES:
        raise ValueError(f"the matrix has {n_ones:,} ones, and the limit is {MAX_ONES:,}")


def graph_of(matrix: Any) -> Graph:
    """The Tanner graph of a dense or sparse matrix, the same for either."""
    from scipy import sparse

    if isinstance(matrix, str | os.PathLike):
        raise TypeError("matrix must be an array: read a file with LDPC.from_alist")
    matrix = matrix if sparse.issparse(matrix) else _dense(matrix)
    if matrix.ndim != 2:
        raise ValueError(f"matrix must have a row per check and a column per bit: {matrix.shape}")
    n_ones = matrix.nnz if sparse.issparse(matrix) else int(np.count_nonzero(matrix))
    possible_size(matrix.shape[0], matrix.shape[1], n_ones)
    matrix = matrix.copy()
    if hasattr(matrix, "check_format"):  # SciPy builds these without looking at the indices
        try:
            matrix.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"matrix has bad indices, which count from 0: {error}") from None
    rows = sparse.csr_array(matrix)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    _checks.bit_array("matrix", rows.data)
    return Graph(rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32))


def _dense(matrix: Any) -> np.ndarray:
    array = np.asarray(matrix)
    if array.size > MAX_DENSE_ENTRIES:
        raise ValueError(f"give a matrix of over {MAX_DENSE_ENTRIES:,} entries as a sparse matrix")
    return _checks.bit_array("matrix", array)


def matrix_of(graph: Graph, n_bits: int) -> csr_array:
    from scipy.sparse import csr_array

    starts, bits = (part.astype(np.int32) for part in graph)
    return csr_array((np.ones(len(bits), int), bits, starts), shape=(len(starts) - 1, n_bits))


def from_lists(rows: list[list[int]], n_columns: int) -> csr_array:
    """The matrix whose row i has ones at `rows[i]`."""
    starts = np.cumsum([0, *map(len, rows)])
    return matrix_of(Graph(starts, np.array([j for row in rows for j in row], int)), n_columns)


def to_lists(matrix: Any) -> list[list[int]]:
    """Where each row has its ones."""
    return matrix.tolil().rows.tolist()

"""Low-density parity-check codes."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._coding import alist, decoding, encoder
from hmmjoint._coding.matrix import MAX_SIDE, graph_of, matrix_of
from hmmjoint._coding.regular import regular_matrix
from hmmjoint._coding.shuffling import word_source
from hmmjoint._engine import threads
from hmmjoint._engine.memory import dense
from hmmjoint._simd.compiling import lane_count

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DEFAULT_ITERATIONS = 50
MAX_ITERATIONS = 10**6
MAX_COLUMN_WEIGHT = 8
_DRAWS = 20
_CHUNK_BITS = (2**15, 2**23)  # enough to be worth a thread; few enough to be interrupted


@dataclass(frozen=True, eq=False)
class Decoded:
    """What a decoder found. Leading axes are frames.

    Attributes
    ----------
    bits : (..., k)
        The message.
    llr : (..., n)
        The code bits' a-posteriori LLRs.
    converged : (...)
        Whether `llr` decides every bit, and so as to satisfy every check.
    iterations : (...)
        How many were run.
    """

    bits: NDArray[np.int8]
    llr: NDArray[np.float64]
    converged: NDArray[np.bool_]
    iterations: NDArray[np.int64]


class LDPC:
    """The binary code {c : H c = 0 mod 2}, with a systematic encoder and a sum-product decoder.

    Parameters
    ----------
    matrix : array_like or SciPy sparse matrix, (checks, n)
        H, of zeros and ones. Its rows need not be independent: k = n - rank(H).

    Examples
    --------
    >>> code = LDPC([[1, 1, 0, 1, 0], [0, 1, 1, 0, 1]])
    >>> code.encode([1, 1, 0]).tolist()
    [1, 1, 0, 0, 1]
    >>> code.decode([-3.0, 1.0, 3.0, 3.0, -3.0]).bits.tolist()  # the second bit came in wrong
    [1, 1, 0]
    """

    def __init__(self, matrix: Any) -> None:
        self._graph = graph_of(matrix)
        n_checks, self._n = np.shape(matrix)
        self._encoder = encoder.encoder_for(self._graph, self._n)
        if self.k == 0:
            raise ValueError(
                f"the {n_checks} x {self._n} matrix leaves no message bits: is it transposed?"
            )

    @classmethod
    def from_alist(cls, path: str | os.PathLike[str], *, rows_first: bool | None = None) -> LDPC:
        """The code whose matrix is in an alist file.

        MacKay's files list the columns first, and Neal's the rows. A file that would have more
        checks than bits is refused unless `rows_first` says which it is.
        """
        _checks.one_of("rows_first", rows_first, (None, True, False))
        return cls(alist.read(path, rows_first))

    @classmethod
    def regular(cls, n: int, k: int, rng: _checks.Seed = 0, *, column_weight: int = 3) -> LDPC:
        """A random (n, k) code without 4-cycles. A seed gives the same code in every release.

        Each bit is in `column_weight` checks, whose sizes differ by 1 at most. A codeword starts
        with its message.

        Examples
        --------
        >>> LDPC.regular(96, 48, rng=1)
        <LDPC code: n=96, k=48, 48 checks>
        """
        n = _checks.whole_number("n", n, 2, MAX_SIDE)
        k = _checks.whole_number("k", k, 1, n - 1)
        weight = _checks.whole_number("column_weight", column_weight, 2, MAX_COLUMN_WEIGHT)
        n_checks = n - k + (weight % 2 == 0)  # rows sum to 0 if it is even, so one is redundant
        source = word_source(rng)
        for _ in range(_DRAWS):
            matrix = regular_matrix(n, n_checks, weight, source)
            code = cls(matrix[:, encoder.systematic_order(graph_of(matrix), n)])
            if code.k == k:
                return code
        raise ValueError(f"found no code of column_weight {weight} with n = {n} and k = {k}")

    @property
    def n(self) -> int:
        """The length of a codeword."""
        return self._n

    @property
    def k(self) -> int:
        """The length of a message."""
        return len(self._encoder.message_bits)

    @property
    def rate(self) -> float:
        """Message bits per code bit, k / n."""
        return self.k / self.n

    @property
    def matrix(self) -> csr_array:
        """A copy of H."""
        return matrix_of(self._graph, self.n)

    @property
    def message_positions(self) -> NDArray[np.intp]:
        """Where a codeword holds the message: its first k bits, if the code allows."""
        return self._encoder.message_bits.copy()

    def to_alist(self, path: str | os.PathLike[str]) -> None:
        """Write H as an alist file."""
        alist.write(path, self.matrix)

    def encode(self, message_bits: ArrayLike) -> NDArray[np.int8]:
        """The codewords (..., n) of messages (..., k)."""
        messages = _checks.bit_array("message_bits", message_bits)
        frames = _frames("message_bits", messages, "k", self.k)
        words = np.zeros((len(frames), self.n), np.int8)
        encoder.encode(self._encoder, np.ascontiguousarray(frames), words)
        return words.reshape(*messages.shape[:-1], self.n)

    def decode(
        self,
        llr: ArrayLike,
        iterations: int = DEFAULT_ITERATIONS,
        *,
        stop_early: bool = True,
        workers: int | None = None,
    ) -> Decoded:
        """Layered sum-product decoding. No frame's result depends on the others.

        Parameters
        ----------
        llr : array_like, (..., n)
            log P(bit 0) / P(bit 1) from the channel: 0 for an erased bit, infinite for a known one.
        iterations : int
            The most passes over the checks.
        stop_early : bool
            Whether a frame stops as soon as it has converged.
        workers : int or None
            The most threads to use; by default, one per core.
        """
        llr = _llr_array(llr)
        frames = _frames("llr", llr, "n", self.n)
        limits = decoding.limits_for(
            self._graph,
            _checks.whole_number("iterations", iterations, 1, MAX_ITERATIONS),
            bool(stop_early),
        )
        out = Decoded(
            bits=np.empty((len(frames), self.k), np.int8),
            llr=np.empty(frames.shape),
            converged=np.empty(len(frames), bool),
            iterations=np.empty(len(frames), np.int64),
        )

        def task(part: slice) -> None:
            channel = dense(frames[part], float)
            outputs = decoding.Outputs(out.llr[part], out.converged[part], out.iterations[part])
            decoding.decode(np.float32, None, self._graph, limits, channel, outputs)
            out.bits[part] = (out.llr[part] < 0).take(self._encoder.message_bits, axis=1)

        threads.in_chunks(task, len(frames), _chunk(len(frames), self.n, workers), workers)
        return Decoded(**shaped_as_frames(vars(out), llr.shape[:-1]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LDPC) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, bytes, bytes]:
        return self.n, self._graph.starts.tobytes(), self._graph.bits.tobytes()

    def __repr__(self) -> str:
        return f"<LDPC code: n={self.n}, k={self.k}, {len(self._graph.starts) - 1} checks>"


def shaped_as_frames(fields: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """Arrays with one row per frame, given back the caller's leading axes."""
    return {name: rows.reshape(shape + rows.shape[1:])[()] for name, rows in fields.items()}


def _frames(name: str, array: np.ndarray, symbol: str, length: int) -> np.ndarray:
    if array.shape[-1:] != (length,):
        raise ValueError(
            f"{name} must have {symbol} = {length} values in its last axis, got shape {array.shape}"
        )
    return array.reshape(-1, length)


def _llr_array(llr: ArrayLike) -> np.ndarray:
    array = np.asarray(np.ma.filled(llr, 0))  # a masked LLR is an erasure
    if array.dtype.kind not in "iuf":
        raise TypeError(f"llr must hold real numbers, got {array.dtype}")
    if np.isnan(array).any():
        raise ValueError("llr holds NaN: use 0 for a bit of which nothing is known")
    return array


def _chunk(n_frames: int, n: int, workers: int | None) -> int:
    """An even share for each thread, as lanes stand idle at the end of every chunk."""
    share = -(-n_frames // threads.worker_count(workers))
    least, most = (bits // n for bits in _CHUNK_BITS)
    return max(min(share, most), least, lane_count(np.float32))

"""Iterative detection and decoding."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks, _threads
from hmmjoint._coding.ldpc import (
    DEFAULT_ITERATIONS,
    LDPC,
    MAX_ITERATIONS,
    Decoded,
    shaped_as_frames,
)
from hmmjoint._coding.shuffling import permutation, word_source
from hmmjoint._link import Link
from hmmjoint._posterior import Posterior

Detector = Callable[..., Any]

MAX_ROUNDS = 1000
_MAX_PRIOR = 30.0  # as good as certain, yet it survives `llr - prior_llr` if a detector saturates


@dataclass(frozen=True, eq=False)
class TurboDecoded(Decoded):
    """The decoder's findings in each frame's last round, with code bits in the code's order.

    Attributes
    ----------
    rounds : (...)
        How many times the frame was detected.
    """

    rounds: NDArray[np.int64]


@dataclass(frozen=True)
class TurboReceiver:
    """A detector and an LDPC decoder that trade extrinsic LLRs through an interleaver.

    Each frame carries one codeword. It takes no further part once it has converged.

    Parameters
    ----------
    code : LDPC
    rounds : int
        The most rounds of detection and decoding; 1 means no feedback.
    detector : callable, optional
        Any receiver; `BeliefPropagation()` by default. To be iterated it must take `prior_llr=`.
    iterations : int
        The most decoder iterations in each round.
    workers : int or None
        The most threads for the decoder and the default detector; by default, one per core.

    Examples
    --------
    >>> from hmmjoint import simulate
    >>> turbo, link = TurboReceiver(LDPC.regular(96, 48)), Link.from_db(10, 3, antennas=2)
    >>> message = np.random.default_rng(1).integers(2, size=(10, 48))
    >>> frames = simulate(link, bits=turbo.encode(message), rng=1)
    >>> bool((turbo(frames.received, link).bits == message).all())
    True
    """

    code: LDPC
    rounds: int = 5
    detector: Detector | None = None
    iterations: int = DEFAULT_ITERATIONS
    workers: int | None = None

    def __post_init__(self) -> None:
        _checks.instance("code", self.code, LDPC)
        _checks.whole_number("rounds", self.rounds, 1, MAX_ROUNDS)
        _checks.whole_number("iterations", self.iterations, 1, MAX_ITERATIONS)
        _threads.check_workers(self.workers)
        if self.detector is not None:
            _check_detector(self.detector, self.rounds)

    @property
    def interleaver(self) -> NDArray[np.intp]:
        """The i-th bit sent is code bit `interleaver[i]`. It depends on n alone, for ever."""
        return permutation(word_source(self.code.n), self.code.n)

    def encode(self, message_bits: ArrayLike) -> NDArray[np.int8]:
        """The interleaved code bits (..., n) of messages (..., k), for `simulate(bits=...)`."""
        return self.code.encode(message_bits).take(self.interleaver, axis=-1)

    def __call__(self, received: ArrayLike, link: Link) -> TurboDecoded:
        """Decode `received[..., symbol, antenna]`; the result's `bits` is the message."""
        _checks.instance("link", link, Link)
        detector = self._detector()
        first = _as_posterior(detector(received, link))
        shape, n_bits = self._frame_shape(first.llr, link)
        order = self.interleaver
        decoded = self._decode(first.llr.reshape(-1, n_bits), order)
        fields = {**vars(decoded), "rounds": np.ones_like(decoded.iterations)}
        samples = np.asanyarray(received)
        detector, samples = _with_outliers_settled(detector, samples, first, link)
        for _ in range(1, self.rounds):
            unsolved = np.flatnonzero(~decoded.converged)
            if not unsolved.size:
                break
            prior = np.zeros((len(unsolved), n_bits))
            feedback = decoded.extrinsic_llr[unsolved].take(order, axis=1)
            prior[:, : self.code.n] = feedback.clip(-_MAX_PRIOR, _MAX_PRIOR)
            frames = samples.reshape(len(decoded.llr), -1, link.antennas)[unsolved]
            extrinsic = _extrinsic(detector(frames, link, prior_llr=prior), prior)
            for name, rows in vars(self._decode(extrinsic, order)).items():
                fields[name][unsolved] = rows
            fields["rounds"][unsolved] += 1
        return TurboDecoded(**shaped_as_frames(fields, shape))

    def _detector(self) -> Detector:
        from hmmjoint import BeliefPropagation

        return BeliefPropagation(workers=self.workers) if self.detector is None else self.detector

    def _frame_shape(self, llr: np.ndarray, link: Link) -> tuple[tuple[int, ...], int]:
        """The leading axes, and the data bits in a frame, whose last symbol may be filled up."""
        n, n_bits = self.code.n, llr.shape[-1]
        if not 0 <= n_bits - n < link.desired.constellation.bits_per_symbol:
            raise ValueError(
                f"the detector found {n_bits} data bits in each frame of received, but the code has"
                f" n = {n}, which takes {link.desired.symbols_for(n)} symbols"
            )
        return llr.shape[:-1], n_bits

    def _decode(self, llr: np.ndarray, order: NDArray[np.intp]) -> Decoded:
        deinterleaved = llr.take(np.argsort(order), axis=1)
        return self.code.decode(deinterleaved, self.iterations, workers=self.workers)


def _check_detector(detector: Detector, rounds: int) -> None:
    if not callable(detector) or isinstance(detector, type):
        raise TypeError(f"detector must be a receiver, such as LinearReceiver(), got {detector!r}")
    if rounds > 1:
        try:
            inspect.signature(detector).bind_partial(prior_llr=None)
        except TypeError:
            raise TypeError(
                "detector must take prior_llr= to be iterated; or set rounds=1"
            ) from None


def _as_posterior(result: Any) -> Posterior:
    if isinstance(result, Posterior):
        return dataclasses.replace(result, llr=np.atleast_1d(result.llr))
    return Posterior(np.atleast_1d(result))


def _extrinsic(result: Any, prior: np.ndarray) -> np.ndarray:
    posterior = _as_posterior(result)
    if posterior.llr.shape != prior.shape:
        raise ValueError(
            f"detector must return LLRs shaped like prior_llr, {prior.shape},"
            f" got {posterior.llr.shape}"
        )
    if posterior.extrinsic_llr is None:
        return posterior.llr - prior
    return np.asarray(posterior.extrinsic_llr)


def _with_outliers_settled(
    detector: Detector, received: np.ndarray, first: Posterior, link: Link
) -> tuple[Detector, np.ndarray]:
    """Hold to the first round's verdict: a few deeply faded frames are no sample to judge by."""
    if first.missing is None or not hasattr(detector, "outliers"):
        return detector, received
    missing = np.repeat(first.missing, link.antennas).reshape(received.shape)
    return dataclasses.replace(detector, outliers="keep"), np.ma.array(received, mask=missing)

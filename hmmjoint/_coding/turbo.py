"""Iterative detection and decoding."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._coding.ldpc import (
    DEFAULT_ITERATIONS,
    LDPC,
    MAX_ITERATIONS,
    Decoded,
    shaped_as_frames,
)
from hmmjoint._coding.shuffling import permutation, word_source
from hmmjoint._engine import threads
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior
from hmmjoint._receivers.bp import BeliefPropagation
from hmmjoint._receivers.exact import ExactReceiver
from hmmjoint._receivers.irc import IRCReceiver
from hmmjoint._receivers.linear import LinearReceiver

Detector = Callable[..., Any]

MAX_ROUNDS = 1000
# Both are as good as certain, yet can be subtracted from what comes back: there is no inf - inf,
# and a detector whose output saturates is not made to contradict its prior.
_MAX_EVIDENCE = 1e9
_MAX_PRIOR = 30.0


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
        threads.check_workers(self.workers)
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
        default: Detector = BeliefPropagation(workers=self.workers)
        detector = default if self.detector is None else self.detector
        if isinstance(received, list | tuple):  # NumPy would drop its frames' masks
            received = np.ma.asanyarray(received)
        first = _as_posterior(detector(received, link))
        shape, n_bits = first.llr.shape[:-1], first.llr.shape[-1]
        _check_length(self.code, n_bits, link)
        detector, received = _with_outliers_settled(detector, received, first, link)
        order = self.interleaver
        evidence = _deinterleave(first.llr.reshape(-1, n_bits), order)
        decoded = self._decode(evidence)
        fields = {**vars(decoded), "rounds": np.ones(len(evidence), np.int64)}
        for _ in range(1, self.rounds):
            unsolved = np.flatnonzero(~decoded.converged)
            if not unsolved.size:
                break
            frames = np.reshape(received, (len(evidence), -1, link.antennas))[unsolved]
            prior = _interleave(decoded.llr[unsolved] - evidence[unsolved], order, n_bits)
            extrinsic = _extrinsic(detector(frames, link, prior_llr=prior.copy()), prior)
            evidence[unsolved] = _deinterleave(extrinsic, order)
            for name, rows in vars(self._decode(evidence[unsolved])).items():
                fields[name][unsolved] = rows
            fields["rounds"][unsolved] += 1
        return TurboDecoded(**shaped_as_frames(fields, shape))

    def _decode(self, llr: np.ndarray) -> Decoded:
        return self.code.decode(llr, self.iterations, workers=self.workers)


def _deinterleave(llr: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The decoder's input, from the detector's extrinsic LLRs."""
    evidence = llr.take(np.argsort(order), axis=1).astype(np.float64, copy=False)
    return evidence.clip(-_MAX_EVIDENCE, _MAX_EVIDENCE, out=evidence)


def _interleave(llr: np.ndarray, order: np.ndarray, n_bits: int) -> np.ndarray:
    """The detector's prior, from the decoder's extrinsic LLRs. Filler bits get none."""
    prior = llr.take(order, axis=1).clip(-_MAX_PRIOR, _MAX_PRIOR)
    return np.pad(prior, [(0, 0), (0, n_bits - len(order))])


def _check_length(code: LDPC, n_bits: int, link: Link) -> None:
    """A frame holds one codeword, and perhaps filler bits in its last symbol."""
    if not 0 <= n_bits - code.n < link.desired.constellation.bits_per_symbol:
        raise ValueError(
            f"the detector found {n_bits} data bits in each frame of received, but the code has"
            f" n = {code.n}, which takes {link.desired.symbols_for(code.n)} symbols"
        )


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
    detector: Detector, received: ArrayLike, first: Posterior, link: Link
) -> tuple[Detector, ArrayLike]:
    """Hold to the first round's verdict: a few deeply faded frames are no sample to judge by."""
    screens = BeliefPropagation | LinearReceiver | IRCReceiver | ExactReceiver
    if first.missing is None or not isinstance(detector, screens):
        return detector, received
    missing = np.repeat(first.missing, link.antennas).reshape(np.shape(received))
    return dataclasses.replace(detector, outliers="keep"), np.ma.array(received, mask=missing)

"""The exact posterior, by enumerating symbol sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._engine.observation import Observation, observe, refuse_breaks, require_reference
from hmmjoint._engine.outliers import POLICIES
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior

Array = NDArray[Any]
MAX_BITS = 20
MAX_WORK = 2**33  # sequences x symbols^3
_NUMBERS_AT_ONCE = 2**20


@dataclass(frozen=True)
class ExactReceiver:
    """Sum over every sequence of symbols; given one, the frame is a dense Gaussian.

    It shares no arithmetic with `BeliefPropagation`, so it can check it. The users together may
    send 20 data bits in a frame, and none may be `GAUSSIAN`. Fading follows its true
    autocorrelation, and a line of sight is Gaussian.

    Parameters
    ----------
    outliers
        As for `BeliefPropagation`.
    """

    outliers: Literal["erase", "keep"] = "erase"

    def __post_init__(self) -> None:
        _checks.one_of("outliers", self.outliers, POLICIES)

    def __call__(
        self,
        received: ArrayLike,
        link: Link,
        prior_llr: ArrayLike | None = None,
        interferer_prior_llr: ArrayLike | None = None,
        *,
        priors: Sequence[ArrayLike | None] | None = None,
    ) -> Posterior:
        """Every field of the posterior, as for `BeliefPropagation`."""
        seen = observe(received, link, self.outliers, 1, prior_llr, interferer_prior_llr, priors)
        require_reference(seen, link)
        refuse_breaks(link, "ExactReceiver")
        if any(user.constellation is GAUSSIAN for user in link.users):
            raise ValueError("ExactReceiver can't enumerate the symbols of a GAUSSIAN user")
        counts = [user.bits_in(seen.n_symbols) for user in link.users]
        if sum(counts) > MAX_BITS or 2 ** sum(counts) * seen.n_symbols**3 > MAX_WORK:
            raise ValueError(
                f"a frame of {seen.n_symbols} symbols with {sum(counts)} unknown bits is too long"
                f" to enumerate: the limits are {MAX_BITS} bits, and 2^bits x symbols^3 = 2^33"
            )
        sums = _sum_over_sequences(seen, link, sum(counts))
        mean = {name: _per_frame(total, 1 / sums.mass) for name, total in sums.moments.items()}
        llr = sums.bit_evidence[..., 0] - sums.bit_evidence[..., 1]
        llrs, channels = _by_user(llr, link, seen.n_symbols), mean["channels"].swapaxes(0, 1)
        hidden = seen.hidden_rotations(link)
        return seen.posterior(
            [own if turns == 1 else None for own, turns in zip(llrs, hidden, strict=True)],
            [own if turns == 1 else None for own, turns in zip(channels, hidden, strict=True)],
            channel_variance=mean["energy"] - np.mean(abs(channels[0]) ** 2, axis=-1),
            interference=mean["interference"],
            log_likelihood=sums.scale + np.log(sums.mass),
        )


def _by_user(bits: Array, link: Link, n_symbols: int) -> list[Array]:
    """Split a last axis that holds every user's bits."""
    ends = np.cumsum([user.bits_in(n_symbols) for user in link.users])
    return np.split(bits, ends[:-1], axis=-1)


@dataclass
class _Sums:
    """Sums over sequences, per frame. Weights are held relative to e^scale."""

    scale: Array
    mass: Array
    moments: dict[str, Array]
    bit_evidence: Array  # log p(y | bit = value), (frames, bits, 2)


def _per_frame(array: Array, factor: Array) -> Array:
    return (array.T * factor).T


def _sum_over_sequences(seen: Observation, link: Link, n_bits: int) -> _Sums:
    n_frames, n, antennas = shape = seen.received.shape
    moments = {
        "channels": np.zeros((n_frames, len(link.users), n, antennas), complex),
        "interference": np.zeros(shape, complex),
        "energy": np.zeros((n_frames, n)),
    }
    sums = _Sums(
        np.full(n_frames, -1e300),
        np.zeros(n_frames),
        moments,
        np.full((n_frames, n_bits, 2), -np.inf),
    )
    priors = [
        np.zeros((n_frames, user.bits_in(n))) if prior is None else prior
        for user, prior in zip(link.users, seen.priors, strict=True)
    ]
    log_priors = -np.logaddexp(0, np.hstack(priors)[..., None] * [-1.0, 1.0])
    masks, mask_of = np.unique(seen.missing, axis=0, return_inverse=True)
    step = max(1, _NUMBERS_AT_ONCE // (n * max(n, antennas)))
    for start in range(0, 2**n_bits, step):
        bits = np.arange(start, min(start + step, 2**n_bits))[:, None] >> np.arange(n_bits) & 1
        for index, mask in enumerate(masks):
            model = _Conditioned(link, bits, ~mask)
            for frame in np.flatnonzero(mask_of.ravel() == index).tolist():
                _add(sums, frame, bits, log_priors[frame], *model.given(seen.received[frame]))
    return sums


def _add(
    sums: _Sums, frame: int, bits: Array, log_priors: Array, likelihood: Array, moments: dict
) -> None:
    """Add some sequences, with their log-likelihoods and moments, to one frame's sums."""
    from scipy.special import logsumexp

    terms = log_priors[np.arange(bits.shape[1]), bits]
    log_weight = likelihood + terms.sum(axis=1)
    scale = max(sums.scale[frame], log_weight.max())
    old, weight = np.exp(sums.scale[frame] - scale), np.exp(log_weight - scale)
    sums.scale[frame], sums.mass[frame] = scale, old * sums.mass[frame] + weight.sum()
    for name, total in sums.moments.items():
        total[frame] = old * total[frame] + np.tensordot(weight, moments[name], 1)
    # A bit's own prior may be -inf, so it is left out of the sum rather than taken off it.
    others = np.zeros(terms.shape)
    others[:, 1:] += np.cumsum(terms[:, :-1], axis=1)
    others[:, :-1] += np.cumsum(terms[:, :0:-1], axis=1)[:, ::-1]
    for value in (0, 1):
        evidence = logsumexp(np.where(bits == value, likelihood[:, None] + others, -np.inf), axis=0)
        sums.bit_evidence[frame, :, value] = np.logaddexp(
            sums.bit_evidence[frame, :, value], evidence
        )


class _Conditioned:
    """The Gaussian law of the present samples and the channels, for each of some bit sequences."""

    def __init__(self, link: Link, bits: Array, present: Array) -> None:
        n, self.present = len(present), present
        sent = zip(link.users, _by_user(bits, link, n), strict=True)
        self.x = np.stack([user.modulate(own, n) for user, own in sent], axis=1)
        lags = np.subtract.outer(np.arange(n), np.flatnonzero(present))
        fading = np.array([user.autocorrelation(lags) for user in link.users])
        self.cross = fading * self.x[:, :, None, present].conj()  # E[h[t] y[s]*], by user
        signal = np.sum(self.x[..., None] * self.cross, axis=1)[:, present]
        covariance = signal + link.noise_variance * np.eye(lags.shape[1])
        self.inverse = np.linalg.inv(covariance)
        self.log_determinant = np.linalg.slogdet(np.pi * covariance).logabsdet
        own = self.cross[:, 0]
        self.variance = link.desired.power - np.sum(own @ self.inverse * own.conj(), axis=-1).real

    def given(self, received: Array) -> tuple[Array, dict[str, Array]]:
        """log p(y | sequence), and the moments given both."""
        y = received[self.present].astype(complex)
        whitened = self.inverse @ y
        misfit = np.sum(y.conj() * whitened, axis=(1, 2)).real
        h = self.cross @ whitened[:, None]
        moments = {
            "channels": h,
            "interference": np.sum(h[:, 1:] * self.x[:, 1:, :, None], axis=1),
            "energy": self.variance + np.mean(abs(h[:, 0]) ** 2, axis=-1),
        }
        return -misfit - y.shape[1] * self.log_determinant, moments

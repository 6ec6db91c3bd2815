"""Make LLRs allow for noise with heavy tails, as from static or a gain that changes.

Each sample's noise is taken to have k times the fitted variance, with the weights of the k learned
from the residuals. Given k, an LLR is L / k. Averaging over k changes no decision.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.observation import Observation, Vector, without_front_end
from hmmjoint._learning.checking.evidence import error_probabilities, evenly_spread
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior

_SCALES = 2.0 ** np.arange(-4, 13)[:, None]  # k
_SYMBOLS_AT_ONCE = 2**15
_ITERATIONS = 50
_LEAST_GAIN = 30.0  # nats, over Gaussian noise
_SURE = 2.0  # an |LLR|, beyond the log of the SNR
_MORE_ERRORS = 0.3  # the least share of further errors that is worth predicting


def softened_llr(posterior: Posterior, seen: Observation, link: Link) -> Vector:
    """The desired user's LLRs, made weaker if the residuals call for that."""
    is_data = link.desired.data_mask(seen.n_symbols)
    shape = (len(seen.missing), is_data.sum(), link.desired.constellation.bits_per_symbol)
    llr = posterior.llr.reshape(shape).copy()
    # Beside a symbol in doubt, the residual holds some of the signal.
    least = _SURE + math.log1p(link.antennas * link.desired.power / link.noise_variance)
    is_sure = abs(llr).min(axis=-1) > least
    if not is_sure.any():
        return posterior.llr
    distances, dimensions = _distances(posterior, seen, link)
    distances, sizes = distances[:, is_data][is_sure], abs(llr[is_sure])
    distances /= min(distances.mean() / dimensions, 1) or 1  # a smoother absorbs some noise

    def log_likelihoods(symbols: NDArray[np.intp]) -> Vector:
        return _log_likelihoods(distances[symbols], sizes[symbols], dimensions)

    log_weights = _fitted_weights(log_likelihoods(evenly_spread(len(sizes), _SYMBOLS_AT_ONCE)))
    if log_weights is None:
        return posterior.llr
    parts = np.array_split(np.arange(len(sizes)), len(sizes) // _SYMBOLS_AT_ONCE + 1)
    weaker = np.concatenate([_averaged(sizes[i], log_weights + log_likelihoods(i)) for i in parts])
    if error_probabilities(weaker).sum() < _MORE_ERRORS * error_probabilities(llr[llr != 0]).sum():
        return posterior.llr
    llr[is_sure] = np.copysign(weaker, llr[is_sure])
    return llr.reshape(posterior.llr.shape)


def _distances(posterior: Posterior, seen: Observation, link: Link) -> tuple[Vector, int]:
    """Each sample's squared Mahalanobis distance from its likeliest symbol, and its dimensions.

    The residual has none along a Gaussian user's channel. If those channels fill the space, they
    count as noise: for a sample y of that noise, of covariance S, the residual is N0 S^-1 y.
    """
    shape = seen.received.shape
    symbols = link.desired.modulate(posterior.bits.reshape(shape[0], -1), seen.n_symbols)
    signal = np.asarray(posterior.channel).reshape(shape) * symbols[..., None]
    rest = without_front_end(seen.heard(), link) - signal
    residual = rest - np.asarray(posterior.interference).reshape(shape)
    clear = link.antennas - sum(user.constellation is GAUSSIAN for user in link.users)
    is_filled = clear < 1 and all(user.constellation is GAUSSIAN for user in link.users[1:])
    distances = abs(np.vecdot(residual, rest if is_filled else residual).real) / link.noise_variance
    return distances, clear if clear > 0 else link.antennas


def _log_likelihoods(distances: Vector, sizes: Vector, dimensions: int) -> Vector:
    """Of each scale, (scales, symbols). The other symbols add to it through their |LLR|."""
    others = np.log1p(np.exp(-sizes / _SCALES[..., None])).sum(axis=-1)
    return others - distances / _SCALES - dimensions * np.log(_SCALES)


def _fitted_weights(log_likelihoods: Vector) -> Vector | None:
    """Their logs, by expectation-maximisation. None if one scale does about as well."""
    relative = log_likelihoods - log_likelihoods.max(axis=0)
    likelihoods, weights = np.exp(relative), np.full(len(_SCALES), 1 / len(_SCALES))
    for _ in range(_ITERATIONS):
        weights *= likelihoods @ (1 / (weights @ likelihoods)) / likelihoods.shape[1]
    gain = np.log(weights @ likelihoods).sum() - relative[_SCALES[:, 0] == 1].sum()
    return np.log(weights + np.finfo(float).tiny)[:, None] if gain > _LEAST_GAIN else None


def _averaged(sizes: Vector, log_posteriors: Vector) -> Vector:
    """|LLR|, averaged over the scales. It never grows: a faint noise doesn't make a lock surer."""
    from scipy.special import log_expit, logsumexp

    right, wrong = (
        logsumexp(log_posteriors[..., None] + log_expit(sign * sizes / _SCALES[..., None]), axis=0)
        for sign in (1, -1)
    )
    return np.clip(right - wrong, sizes / _SCALES.max(), sizes)

"""Find impulses and exact zeros, and refuse a signal of the wrong scale.

Given the symbols, a sample's power over A antennas is s^2 times a Gamma(A) variable, where s^2 is
N0 plus each user's P |x|^2. Real signals leave that law through shadowing, correlated antennas and
changes of gain, so a sample beyond it is an impulse only if it stands out from its neighbours too.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import screening
from hmmjoint._engine.memory import dense
from hmmjoint._engine.threads import in_chunks
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.fading import MAX_COEFFICIENTS
from hmmjoint._model.link import Link
from hmmjoint._model.user import User


class Thresholds(NamedTuple):
    """On a sample's power, summed over antennas."""

    least: float  # below it a sample is erased
    suspect: float  # above it, a sample is erased if it stands out from its neighbours
    most: float  # above it a sample is erased


POLICIES = ("erase", "keep")
_ABOVE_ZERO = math.ulp(0.0)
KEEP_ALL = Thresholds(0.0, math.inf, math.inf)
NEIGHBOURS_ONLY = Thresholds(_ABOVE_ZERO, 0.0, math.inf)
"""For a signal whose link is not known."""

_TAIL = 4e-13  # on each side, so that false alarms stay under 1e-12
_GAUSSIAN_PEAK = 9.0  # an energy |x|^2 that gives a Gaussian symbol's samples about that tail
_BEYOND_GAIN_CHANGES = 1e4  # times the greatest power that the link gives
_PLAINLY_LOUDER, _PLAINLY_FAINTER = 4.0, 0.1  # the least misfits in power that are refused
_SHADOWING, _SHADOWED_SYMBOLS = 40.0, 256  # what one stretch of so many symbols may add to those
_LOUDEST_KEPT = 1e24  # times the link's power; float32 overflows not far beyond
_SAMPLES_AT_ONCE = 2**17


class ScaleMismatch(ValueError):
    """The signal's power is not the link's. `finding` leaves out the advice for Python."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f'{self.finding}. fit_link finds the powers; outliers="keep" goes on regardless'


class Screened(NamedTuple):
    """What screening saw. Exact zeros that were dropped count nowhere."""

    kept: int
    dropped: int
    frame_totals: NDArray[np.float64]  # the sum of each frame's kept powers
    sum_of_squares: float  # of the kept powers
    peak_power: float


def _energies(user: User) -> list[float]:
    known = {complex(slot) for slot in user.pilots if slot != 0}
    energies = [abs(x) ** 2 for x in {*user.constellation.points, *user.preamble, *known}]
    extremes = [0, _GAUSSIAN_PEAK] if user.constellation is GAUSSIAN else []
    return [user.power * energy for energy in energies + extremes]


@functools.lru_cache(maxsize=64)
def _variance_range(link: Link) -> tuple[float, float]:
    least, greatest = (sum(pick(_energies(user)) for user in link.users) for pick in (min, max))
    return least + link.noise_variance, greatest + link.noise_variance


def _gamma_range(shape: float) -> tuple[float, float]:
    from scipy.special import gammainccinv, gammaincinv

    return float(gammaincinv(shape, _TAIL)), float(gammainccinv(shape, _TAIL))


@functools.lru_cache(maxsize=64)
def thresholds_for(link: Link) -> Thresholds:
    """A sample is suspect if the link itself would not give it."""
    suspect = _variance_range(link)[1] * _gamma_range(link.antennas)[1]
    return Thresholds(_ABOVE_ZERO, suspect, _BEYOND_GAIN_CHANGES * suspect)


def screen_powers(
    received: NDArray[np.complexfloating],
    missing: NDArray[np.bool_],
    thresholds: Thresholds,
    workers: int | None,
) -> Screened:
    """Mark the outliers in `missing`, and refuse samples that are not finite."""
    n_frames, n_symbols = missing.shape
    totals, parts = np.empty(n_frames), [(0, 0, 0.0, 0.0)]

    def screen(frames: slice) -> None:
        samples = dense(received[frames], complex)
        masked = missing[frames].copy()
        *_, peak = part = screening.screen(samples, missing[frames], totals[frames], *thresholds)
        if peak == math.inf:  # a finite sample's power may overflow too
            _refuse_non_finite(samples, masked, frames.start)
        parts.append(part)

    in_chunks(screen, n_frames, max(1, _SAMPLES_AT_ONCE // n_symbols), workers)
    kept, dropped, squares, peaks = zip(*parts, strict=True)
    return Screened(sum(kept), sum(dropped), totals, sum(squares), max(peaks))


def _refuse_non_finite(
    samples: NDArray[np.complex128], masked: NDArray[np.bool_], first_frame: int
) -> None:
    bad = np.argwhere(~np.isfinite(samples).all(axis=-1) & ~masked)
    if len(bad):
        frame, symbol = first_frame + bad[0, 0], bad[0, 1]
        raise ValueError(
            f"received must be finite, but symbol {symbol} of frame {frame} is NaN or inf; to leave"
            " samples out, pass a masked array"
        )


def check_kept(screened: Screened, link: Link) -> None:
    if screened.peak_power > _LOUDEST_KEPT * link.total_power:
        raise ValueError(
            f"received has a sample over {_LOUDEST_KEPT:.0e} times the link's power, which is too"
            ' large for outliers="keep": mask it, or see fit_link for the scale'
        )


def check_scale(screened: Screened, link: Link, n_symbols: int) -> None:
    """Refuse a signal whose power neither shadowing nor a run of fades could explain."""
    if screened.dropped > screened.kept:
        n_heard = screened.dropped + screened.kept
        finding = f"{screened.dropped:,} of {n_heard:,} samples are impossible"
    elif screened.kept:
        mean = float(screened.frame_totals.sum()) / (screened.kept * link.antennas)
        least, greatest = _variance_range(link)
        if (
            _PLAINLY_FAINTER * least <= mean <= _PLAINLY_LOUDER * greatest
            or _shadowing_explains(screened, link, n_symbols)
            or _fades_explain(mean, screened.kept, link, n_symbols)
        ):
            return
        finding = f"its mean power is {mean:.3g}"
    else:
        return
    raise ScaleMismatch(
        f"the scale of received is not the link's, whose power is {link.total_power:.3g}: {finding}"
    )


def _shadowing_explains(screened: Screened, link: Link, n_symbols: int) -> bool:
    """A few loud frames can't make a signal too loud, nor idle stretches make it too faint."""
    totals = screened.frame_totals[screened.frame_totals > 0]
    typical = np.exp(np.log(totals).mean()) * len(totals) / (screened.kept * link.antennas)
    busy = screened.sum_of_squares / totals.sum() / (link.antennas + 1)  # s^2, weighted by power
    leeway = _SHADOWING ** (max(len(totals), screened.kept / _SHADOWED_SYMBOLS) ** -0.5)
    least, greatest = _variance_range(link)
    loudest = totals.max() / (n_symbols * link.antennas)
    too_faint = max(busy * leeway, loudest) < _PLAINLY_FAINTER * least
    return not too_faint and typical <= _PLAINLY_LOUDER * greatest * leeway


def _fades_explain(mean_power: float, n_kept: int, link: Link, n_symbols: int) -> bool:
    """It counts as few independent fades as could be, had the kept samples come in runs."""
    lags = np.arange(1, MAX_COEFFICIENTS + 1)
    a = max(abs(user.fading.autocorrelation(lags)).max() for user in link.users)
    fades = link.antennas * max(n_kept / n_symbols, n_kept * (1 - a) / 2, 1)
    (least, greatest), (low, high) = _variance_range(link), _gamma_range(fades)
    return least * low <= mean_power * fades <= greatest * high

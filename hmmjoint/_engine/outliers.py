"""Find the samples that the link could not have produced, and a signal of the wrong scale.

Given the symbols, a sample's power over A antennas is s^2 times a Gamma(A) variable, where
s^2 = P |x|^2 + P' |x'|^2 + N0.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import screening
from hmmjoint._engine.threads import in_chunks
from hmmjoint._model.link import Link, User

POLICIES = ("erase", "keep")
_TAIL = 4e-13  # on each side, so that false alarms stay under 1e-12
_PLAINLY_LOUDER, _PLAINLY_FAINTER = 4.0, 0.1  # the least misfits in mean power that are refused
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
    kept_power: float
    peak_power: float


def _energies(user: User) -> list[float]:
    points = user.constellation.points or (0, 6)
    symbols = {*points, *user.preamble, *(complex(slot) for slot in user.pilots if slot != 0)}
    return [user.power * abs(symbol) ** 2 for symbol in symbols]


@functools.lru_cache(maxsize=64)
def _variance_range(link: Link) -> tuple[float, float]:
    least, greatest = (sum(pick(_energies(user)) for user in link.users) for pick in (min, max))
    return least + link.noise_variance, greatest + link.noise_variance


def _gamma_range(shape: float) -> tuple[float, float]:
    from scipy.special import gammainccinv, gammaincinv

    return float(gammaincinv(shape, _TAIL)), float(gammainccinv(shape, _TAIL))


def possible_powers(link: Link) -> tuple[float, float]:
    """The bounds on a sample's power, summed over antennas."""
    (least, greatest), (low, high) = _variance_range(link), _gamma_range(link.antennas)
    return least * low, greatest * high


def screen_powers(
    received: NDArray[np.complexfloating],
    missing: NDArray[np.bool_],
    bounds: tuple[float, float],
    workers: int | None,
) -> Screened:
    """Mark in `missing` the samples whose power is out of `bounds`; refuse non-finite ones."""
    n_frames, n_symbols, antennas = received.shape
    parts = [Screened(0, 0, 0.0, 0.0)]

    def screen(frames: slice) -> None:
        for start in range(0, n_symbols, _SAMPLES_AT_ONCE):  # more than once only for lone frames
            block = frames, slice(start, start + _SAMPLES_AT_ONCE)
            samples = np.require(received[block], np.complex128, ["C", "W", "A"]).reshape(
                -1, antennas
            )
            masked = missing[block].ravel().copy()
            part = Screened(*screening.screen(samples, missing[block].ravel(), *bounds))
            if part.peak_power == math.inf:  # a finite sample's power may overflow too
                _refuse_non_finite(samples, masked, frames.start * n_symbols + start, n_symbols)
            parts.append(part)

    in_chunks(screen, n_frames, max(1, _SAMPLES_AT_ONCE // n_symbols), workers)
    kept, dropped, powers, peaks = zip(*parts, strict=True)
    return Screened(sum(kept), sum(dropped), math.fsum(powers), max(peaks))


def _refuse_non_finite(
    samples: NDArray[np.complex128], masked: NDArray[np.bool_], offset: int, n_symbols: int
) -> None:
    bad = np.flatnonzero(~np.isfinite(samples).all(axis=1) & ~masked)
    if len(bad):
        frame, symbol = divmod(offset + int(bad[0]), n_symbols)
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
    """Refuse a signal whose power no run of fades could explain."""
    if screened.dropped > screened.kept:
        finding = (
            f"{screened.dropped:,} of {screened.dropped + screened.kept:,} samples are impossible"
        )
    elif screened.kept:
        mean = screened.kept_power / (screened.kept * link.antennas)
        least, greatest = _variance_range(link)
        if _PLAINLY_FAINTER * least <= mean <= _PLAINLY_LOUDER * greatest:
            return
        a = max(user.correlation for user in link.users)
        # As few independent fades as could be, had the kept samples come in runs.
        fades = link.antennas * max(screened.kept / n_symbols, screened.kept * (1 - a) / 2, 1)
        low, high = _gamma_range(fades)
        if least * low <= mean * fades <= greatest * high:
            return
        finding = f"its mean power is {mean:.3g}"
    else:
        return
    raise ScaleMismatch(
        f"the scale of received is not the link's, whose power is {link.total_power:.3g}: {finding}"
    )

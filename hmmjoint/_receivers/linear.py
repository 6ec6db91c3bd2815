"""Linear channel estimation: from the pilots alone, or with soft decision feedback."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks
from hmmjoint._engine import runner
from hmmjoint._engine.budget import KALMAN
from hmmjoint._engine.observation import Observation
from hmmjoint._engine.outliers import POLICIES
from hmmjoint._engine.threads import check_workers
from hmmjoint._model.link import Link
from hmmjoint._model.user import User
from hmmjoint._receivers import coherent, wiener
from hmmjoint._receivers.rival import MAX_ITERATIONS, Decisions, Rival

# Wrong decisions confirm their neighbours, and the smoother then locks on to them. So it trusts
# them less than their LLRs say, and may start again. A search over random links set these.
_LLR_FED_BACK = 0.5
_DISTRUST = 16  # times a decision's variance, for each antenna: its error is the same on all
_RESTART = 1e-5


@dataclass(frozen=True)
class LinearReceiver(Rival):
    """The Wiener estimate of h from all the pilots, and LLRs that allow for its error.

    The filter is that of the link's own fading law. Other users' data is white noise to it, and a
    symbol x is judged by `y ~ CN(h^ x, |x|^2 var(h) + the other users' power + N0)`.

    Parameters
    ----------
    iterations : int
        Rounds of soft decision feedback. In each, a data symbol's mean serves as a pilot of a
        Kalman smoother, and its variance adds to the noise. The smoother tracks the other users'
        channels too, deciding their symbols softly as it goes: feedback that took them for noise
        would lock on to them. It never holds more than one Gaussian.
    workers, outliers
        As for `BeliefPropagation`.

    Examples
    --------
    >>> import hmmjoint as hj
    >>> link = hj.Link.from_db(snr_db=20, doppler=0.03, antennas=2, constellation=hj.QPSK)
    >>> frames = hj.simulate(link, n_frames=20, n_symbols=200, rng=1)
    >>> bool((hj.LinearReceiver()(frames.received, link).bits != frames.bits).mean() < 0.002)
    True
    """

    iterations: int = 0
    workers: int | None = None
    outliers: Literal["erase", "keep"] = "erase"

    def __post_init__(self) -> None:
        _checks.whole_number("iterations", self.iterations, 0, MAX_ITERATIONS)
        _checks.one_of("outliers", self.outliers, POLICIES)
        check_workers(self.workers)

    def _detect(self, seen: Observation, link: Link) -> Decisions:
        channel, variance = wiener.from_pilots(seen, link, self.workers)
        noise = wiener.white_noise(link, seen.n_symbols)
        llr = coherent.extrinsic_llrs(
            seen, link.users[:1], [channel], variance[..., None, None], noise, self.workers
        )
        found = Decisions(llr, channel, variance)
        for _ in range(self.iterations):
            found = self._feed_back(found.extrinsic_llr, seen, link)
        return found

    def _feed_back(self, extrinsic_llr: NDArray[Any], seen: Observation, link: Link) -> Decisions:
        prior = seen.priors[0]
        llr = _LLR_FED_BACK * extrinsic_llr + (0 if prior is None else prior)
        symbols, unexplained = _soft_symbols(link.desired, llr, seen.n_symbols)
        recipe = runner.Recipe(
            budget=KALMAN._replace(restart=_RESTART if link.interferer else 0.0),
            wanted=runner.DETECTION,
            precision="double",
            assumed=(symbols,),
            extra_noise=_DISTRUST * link.antennas * unexplained,
        )
        fields = runner.run(seen, link, recipe, self.workers)
        llrs, channels = fields["extrinsic_llrs"], fields["channels"]
        return Decisions(llrs[0], channels[0], fields["channel_variance"])


def _soft_symbols(
    user: User, llr: NDArray[np.float64], n_symbols: int
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """Each symbol's mean, and the power that it leaves unexplained: P var(x)."""
    constellation, is_data = user.constellation, user.data_mask(n_symbols)
    width = constellation.bits_per_symbol
    half_sign = 0.5 * np.tanh(0.5 * llr)  # P(bit 0) - 1/2
    mean: Any = 0j
    energy = 0.0
    for point, label in zip(constellation.points, constellation.labels, strict=True):
        probability = 1.0
        for position, bit in enumerate(label):
            probability = probability * (0.5 + (1 - 2 * bit) * half_sign[:, position::width])
        mean, energy = mean + probability * point, energy + probability * abs(point) ** 2
    symbols = user.framed(mean, n_symbols)
    extra_noise = np.zeros(symbols.shape)
    extra_noise[:, is_data] = user.power * np.maximum(energy - mean.real**2 - mean.imag**2, 0)
    return symbols, extra_noise

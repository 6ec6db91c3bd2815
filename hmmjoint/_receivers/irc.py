"""Interference-rejection combining."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hmmjoint import _checks
from hmmjoint._engine.memory import dense
from hmmjoint._engine.observation import Observation
from hmmjoint._engine.outliers import POLICIES
from hmmjoint._engine.threads import check_workers
from hmmjoint._engine.tracking import transition_of
from hmmjoint._model.link import Link
from hmmjoint._receivers import combining, wiener
from hmmjoint._receivers.demapping import bits_of, slots_of
from hmmjoint._receivers.rival import MAX_ITERATIONS, Decisions, Rival
from hmmjoint._receivers.stretches import Piece, in_pieces

_JAKES_ORDER = 3
_USUAL_ROUNDS = (3, 6)
_STRETCH_SAMPLES, _MARGIN = 2**13, 128
_LEAST_NOISE, _LEAST_NOISE_IN_SINGLE = 1e-9, 1e-3  # against the link's power
_REACHES = np.arange(6, 41)
_DRIFT_ALLOWED = 2.5  # times N0, for each antenna


@dataclass(frozen=True)
class IRCReceiver(Rival):
    """Interference-rejection combining, which needs no model of the interferers' symbols.

    It starts from `LinearReceiver`'s channel estimate. The covariance over antennas of all but the
    desired signal is estimated from the residuals near each symbol, and weights both the detector
    and a Kalman smoother of the channel. Of the interferers it uses only their power and how fast
    they fade, to size that neighbourhood.

    Parameters
    ----------
    iterations : int, optional
        Rounds of smoothing: the first on the pilots, and the others with soft decisions too. By
        default 3, and up to 6 where the pilots are over 4 symbols apart.
    workers, outliers
        As for `BeliefPropagation`.

    Examples
    --------
    >>> import hmmjoint as hj
    >>> link = hj.Link.from_db(snr_db=12, sir_db=0, doppler=0.01, antennas=4)
    >>> frames = hj.simulate(link, n_frames=20, n_symbols=200, rng=1)
    >>> bool((hj.IRCReceiver()(frames.received, link).bits != frames.bits).mean() < 0.002)
    True
    """

    iterations: int | None = None
    workers: int | None = None
    outliers: Literal["erase", "keep"] = "erase"

    def __post_init__(self) -> None:
        if self.iterations is not None:
            _checks.whole_number("iterations", self.iterations, 0, MAX_ITERATIONS)
        _checks.one_of("outliers", self.outliers, POLICIES)
        check_workers(self.workers)

    def _detect(self, seen: Observation, link: Link) -> Decisions:
        user, prior, shape = link.desired, seen.priors[0], seen.received.shape
        start = wiener.from_pilots(seen, link, self.workers).channel
        found = Decisions(np.empty((shape[0], user.bits_in(shape[1]))), np.empty(shape, complex))
        noise = max(link.noise_variance, _LEAST_NOISE * link.total_power) / user.power
        white = np.maximum(wiener.white_noise(link, seen.n_symbols) / user.power, noise)
        transition = transition_of(user, _JAKES_ORDER, noise)
        innovation = np.eye(len(transition)) - transition @ transition.conj().T
        reach, dtype = _window_reach(link), self._precision(link)
        n_pilots = int(np.count_nonzero(user.known_symbols(seen.n_symbols)))
        spacing = seen.n_symbols // max(n_pilots, 1)

        def detect(piece: Piece) -> None:
            at = piece.frames, piece.symbols
            first, low, high, last = map(
                user.bits_in,
                (piece.symbols.start, piece.core.start, piece.core.stop, piece.symbols.stop),
            )
            channel = start[at].copy()
            llr = np.empty((len(channel), last - first))
            job = combining.Job(
                received=dense(seen.received[at], complex),
                missing=dense(seen.missing[at], bool),
                amplitude=math.sqrt(user.power),
                slots=slots_of(user.starting_at(piece.symbols.start), channel.shape[1]),
                bits=bits_of(user, None if prior is None else prior[piece.frames, first:last], llr),
                channel=channel,
                transition=transition,
                innovation=innovation,
                noise=noise,
                white=white[piece.symbols],
                rounds=self._rounds(spacing),
                reach=reach,
                first_reach=min(reach + 2 * spacing, _MARGIN),
            )
            combining.combine(dtype, len(transition), job)
            found.extrinsic_llr[piece.frames, low:high] = llr[:, low - first : high - first]
            found.channel[piece.frames, piece.core] = channel[:, piece.inner]

        length = max(_STRETCH_SAMPLES // link.antennas, 4 * _MARGIN)
        # A stretch with no pilots could not tell the user's sign.
        in_pieces(detect, shape, self.workers, length if any(user.pilots) else shape[1], _MARGIN)
        return found

    def _rounds(self, pilot_spacing: int) -> int:
        """Sound decisions spread outwards from the pilots."""
        needed = np.clip(1 + (pilot_spacing - 1).bit_length(), *_USUAL_ROUNDS)
        return int(needed if self.iterations is None else self.iterations)

    def _precision(self, link: Link) -> type:
        """Single is twice as fast, and safe while the samples span no great range."""
        is_noisy = link.noise_variance >= _LEAST_NOISE_IN_SINGLE * link.total_power
        return np.float32 if is_noisy and self.outliers == "erase" else np.float64


def _window_reach(link: Link) -> int:
    """A wider window averages more noise, but takes in more drift of the interferers' channels."""
    lags = np.arange(_REACHES[-1])
    drift = np.zeros(len(lags))
    for user in link.users[1:]:
        drift += user.power * (1 - abs(user.fading.autocorrelation(lags)) ** 2)
    admitted = 2 * (1 - lags / _REACHES[:, None]).clip(0) @ drift
    allowed = _DRIFT_ALLOWED * link.antennas * link.noise_variance
    return int(_REACHES[admitted <= allowed].max(initial=_REACHES[0]))

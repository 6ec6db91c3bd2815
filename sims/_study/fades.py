"""Which fades importance sampling forces, and how often. It follows from the link alone.

A receiver takes the symbols x for x - d when z = sum_k d_k h_k is small on every antenna, and the
noise n points against it. At a noise level L, Chernoff's bound on that event is tight under a
tilted law: the variance v of z shrinks by s = 1 / (1 + v / 4L), and n has the mean -z N0 / 2L.

Two kinds of error get a proposal each. Errors of detection need a d that leads from the symbols
sent to other symbols; L is N0 if the channels are known, and a ladder of levels serves other
receivers. Errors of tracking begin wherever some z fades, whatever was sent then, and owe little to
one sample's noise. Their levels are near a good tracker's error.

Nothing here can bias an estimate. It decides only how many frames are needed.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

import hmmjoint as hj
from sims._study.symbol_runs import Array, SymbolRun

_DETECTION_SHARE = 0.2
_NEGLECTED = 1e-3  # the part of a proposal whose many light combinations are left out
_LOWEST_LEVEL = 1e-11  # over the received power; rounding would spoil a deeper fade's weight
_MILDEST_FADE = 0.05  # the ladder ends at a fade that is this likely anyway
_SMOOTHER_SYMBOLS = 65
_NEAREST_DIFFERENCES = 8
_TRACKING_FACTOR = 1.3  # BP's error over a genie's; it grows as the square of the users mistaken
_TRACKING_STEPS, _TRACKING_SHARES = np.array([-0.6, 0, 0.6]), np.array([0.15, 0.75, 0.1])
_EDGE_SYMBOLS, _EDGE_EMPHASIS = 15, 7.0  # near a frame's ends a tracker has less to go on


class Proposal(NamedTuple):
    """A mixture of tilted laws: one for each combination d, level and time."""

    nulled: list[int]  # the users whose channels are first projected out of z
    differences: list[Array]  # each user's d_k, by the point that it sent and the combination
    emphasis: Array  # each time's relative chance
    allowed: Array  # (users, symbols): where d_k may be other than 0
    scales: Array  # s, (combinations, levels)
    pulls: Array  # the noise's mean over -z, likewise
    chances: Array  # likewise
    runs: list[SymbolRun | None]  # for each combination, the symbols that are forced with it

    def times(self, combination: Any) -> Array:
        """Each time's relative chance, for one combination or an array of them."""
        unmoved = np.stack([d[0, combination] == 0 for d in self.differences], axis=-1)
        return self.emphasis * (self.allowed | unmoved[..., None]).all(axis=-2)


def proposals(
    link: hj.Link, n_symbols: int, wanted: Collection[int], total: float
) -> list[Proposal]:
    """For the errors of the `wanted` users, with chances that add up to `total`."""
    found = []
    for user in wanted:
        for nulled, share in _nullings(link, user).items():
            projection = _Projection(link, n_symbols, user, nulled)
            found.append(_pruned(projection.detection(), share * _DETECTION_SHARE))
            found.append(_pruned(projection.tracking(), share * (1 - _DETECTION_SHARE)))
    scale = total / sum(proposal.chances.sum() for proposal in found)
    return [proposal._replace(chances=proposal.chances * scale) for proposal in found]


def _nullings(link: hj.Link, wanted: int) -> dict[tuple[int, ...], int]:
    """Whom a receiver may project out, and a share for each choice: nobody, as joint detection
    does; the users that it cannot detect; or all the others, as a linear combiner does."""
    others = tuple(k for k in range(len(link.users)) if k != wanted)
    gaussian = tuple(k for k in others if link.users[k].constellation is hj.GAUSSIAN)
    shares = Counter({(): 8}) + Counter({gaussian: 8}) + Counter({others: 1})
    return {nulled: share for nulled, share in shares.items() if len(nulled) < link.antennas}


class _Projection:
    """A link as one wanted user's receiver sees it, once it has projected some users out."""

    def __init__(self, link: hj.Link, n_symbols: int, wanted: int, nulled: tuple[int, ...]) -> None:
        self._link, self._n_symbols, self._wanted, self._nulled = link, n_symbols, wanted, nulled
        self._powers = np.array([user.power for user in link.users])
        self._dimensions = link.antennas - len(nulled)
        self._step = 2 / math.sqrt(self._dimensions)  # in log L, so that neighbouring laws overlap
        self._noise = max(link.noise_variance, _LOWEST_LEVEL * link.total_power)
        self._by_rank = [
            _differences(user.constellation)[:, : 1 if k in nulled else None]
            for k, user in enumerate(link.users)
        ]

    def detection(self) -> Proposal:
        """Each d_k leads from the point sent to itself, or to its n-th nearest."""
        data = np.array([user.data_mask(self._n_symbols) for user in self._link.users])
        ranks = np.array(list(itertools.product(*(range(d.shape[1]) for d in self._by_rank))))
        possible = [rank[self._wanted] and data[rank > 0].all(axis=0).any() for rank in ranks]
        kept = ranks[np.array(possible, bool)].T
        differences = [d[:, rank] for d, rank in zip(self._by_rank, kept, strict=True)]
        variances = self._variances(differences)
        levels = self._ladder(variances.min())
        scales, emphasis = _scale(variances, levels), 1 / np.arange(1, len(levels) + 1)
        pulls = np.broadcast_to(self._link.noise_variance / (2 * levels), scales.shape)
        chances = self._union_bound_shares(scales) * emphasis
        evenly = np.ones(self._n_symbols)
        runs: list[SymbolRun | None] = [None] * len(scales)
        return Proposal(list(self._nulled), differences, evenly, data, scales, pulls, chances, runs)

    def tracking(self) -> Proposal:
        """Each d_k is 0, or one of the smallest differences between two of the user's points."""
        d = _distinct_directions([_smallest(table) for table in self._by_rank], self._wanted)
        differences = [np.tile(d[:, k], (len(table), 1)) for k, table in enumerate(self._by_rank)]
        variances, mistaken = self._variances(differences), np.count_nonzero(d, axis=1)[:, None]
        centres = self._noise + _TRACKING_FACTOR * mistaken**2 * self._genie_error()
        scales = _scale(variances, centres * np.exp(self._step * _TRACKING_STEPS))
        # The root evens the shares out, since these levels are only estimates.
        chances = self._union_bound_shares(np.sqrt(_scale(variances, centres))) * _TRACKING_SHARES
        emphasis = np.full(self._n_symbols, _EDGE_EMPHASIS)
        emphasis[_EDGE_SYMBOLS:-_EDGE_SYMBOLS] = 1
        always, pulls = np.ones((len(differences), 1), bool), np.zeros_like(scales)
        runs = [SymbolRun.hiding(combination, self._link) for combination in d]
        return Proposal(
            list(self._nulled), differences, emphasis, always, scales, pulls, chances, runs
        )

    def _variances(self, differences: list[Array]) -> Array:
        """Each combination's v as a column, for the points that make it least."""
        return (self._powers @ [abs(d).min(axis=0) ** 2 for d in differences])[:, None]

    def _ladder(self, variance: float) -> Array:
        mildest = _MILDEST_FADE ** (1 / self._dimensions)
        span = math.log(variance / 4 * mildest / (1 - mildest) / self._noise)
        return self._noise * np.exp(np.arange(0, max(span, self._step), self._step))

    def _union_bound_shares(self, scales: Array) -> Array:
        return special.softmax(self._dimensions * np.log(scales), axis=0)

    def _genie_error(self) -> float:
        """Summed over users, for a Wiener smoother that knows every symbol but one."""
        size = min(self._n_symbols, _SMOOTHER_SYMBOLS)

        def error(user: hj.User) -> float:
            covariance = linalg.toeplitz(user.autocorrelation(np.arange(size)))
            precision = np.linalg.inv(covariance + self._noise * np.eye(size))
            return 1 / precision[size // 2, size // 2].real - self._noise

        return sum(map(error, self._link.users))


def _scale(variances: Array, levels: Array) -> Array:
    return 1 / (1 + variances / (4 * levels))


def _differences(constellation: hj.Constellation) -> Array:
    """Each point less every point, nearest first. A Gaussian symbol has no neighbours."""
    points = np.array(constellation.points or [0j])
    differences = points[:, None] - points
    return np.take_along_axis(differences, np.argsort(abs(differences), kind="stable"), axis=1)


def _smallest(differences: Array) -> Array:
    distinct = np.unique(differences.round(9))
    return distinct[np.argsort(abs(distinct).round(6), kind="stable")][: 1 + _NEAREST_DIFFERENCES]


def _distinct_directions(choices: list[Array], wanted: int) -> Array:
    """The shortest d of each direction, among those that mistake the wanted user."""
    d = np.array([each for each in itertools.product(*choices) if each[wanted]])
    directions = (d / d[:, [wanted]]).round(6) + 0  # which also turns -0 into 0
    return d[np.unique(directions, axis=0, return_index=True)[1]]


def _pruned(proposal: Proposal, total: float) -> Proposal:
    """Without the lightest combinations, and with chances that add up to `total`."""
    weights = proposal.chances.sum(axis=1)
    order = np.argsort(weights, kind="stable")
    kept = order[weights[order].cumsum() > _NEGLECTED * weights.sum()]
    return proposal._replace(
        differences=[d[:, kept] for d in proposal.differences],
        scales=proposal.scales[kept],
        pulls=proposal.pulls[kept],
        runs=[proposal.runs[index] for index in kept],
        chances=proposal.chances[kept] * total / weights[kept].sum(),
    )

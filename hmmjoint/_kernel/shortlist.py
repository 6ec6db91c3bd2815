"""Choose, in each lane, the few of many weighted entries that are worth working on."""

import math
from typing import NamedTuple

from hmmjoint._kernel.mixture import DEAD, Leader
from hmmjoint._simd.control import Variable, any_lane, fold, loop, select, when
from hmmjoint._simd.elementary import exp, floor, log, maximum, minimum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.ports import whole
from hmmjoint._simd.tables import Choice, Table
from hmmjoint._simd.tracing import Count, Index, index, width

_GOLDEN = (math.sqrt(5) - 1) / 2
_MEAN_GAP = 1.5
_REFINEMENTS = 3
_BARELY_ALIVE = -3e38


class Entry(NamedTuple):
    place: Lanes
    score: Lanes
    log_weight: Lanes  # more than the score, if it stands for others too


def split(number: Lanes, radix: Count) -> tuple[Lanes, Lanes]:
    """The quotient and remainder of whole numbers."""
    quotient = floor(number / lanes(radix))
    return quotient, number - quotient * radix


class Shortlist:
    """Up to `limit` of the entries whose log-weights the caller has put in `scores`."""

    def __init__(self, n_entries: Count, limit: Index) -> None:
        self.limit = limit
        self.scores = Table(lanes(0), n_entries)
        self._live = Table(index(0), n_entries + 1)  # the entries that matter in some lane
        self._weights = Table(lanes(0), n_entries)  # theirs, over the greatest
        self._chosen = Table(lanes(0), limit + 1)
        self._lengths = Table(lanes(0), 1)
        self._least, self._count = Variable(0.0), Variable(0)
        self.length, self.log_total = Variable(0), Variable(0.0)

    def __getitem__(self, slot: Index) -> Entry:
        """A lane whose own list is shorter gets a dead entry."""
        alive = self._lengths[0] > slot
        chosen = select(alive, self._chosen[slot], 0)
        score = self.scores[Choice(chosen, self._count.value)]
        raised = select(score < self._least.value, self._least.value + math.log(_MEAN_GAP), score)
        return Entry(chosen, score, select(alive, raised, DEAD))

    def sample(self, count: Index, greatest: Lanes, tolerance: Lanes, log_margin: Lanes) -> None:
        """Keep each entry whose weight reaches a threshold, and a systematic sample of the rest.

        This is the resampling of Fearnhead and Clifford, which keeps the weight of any set of
        entries on average. The threshold is `tolerance` times the `greatest` weight, or more if the
        list would be too long. Entries that are a further `log_margin` below that are left out.
        """
        exact = tolerance == 0
        cutoff = select(exact, _BARELY_ALIVE, greatest + log(tolerance) - log_margin)
        n_live, total = self._weigh(count, greatest, cutoff)
        threshold = self._threshold(n_live, total, tolerance)
        least = select(threshold > 0, greatest + log(threshold), _BARELY_ALIVE)
        self._least.value, self.log_total.value = least, greatest + log(total)
        length, owed, gap = Variable(0.0), Variable(threshold * (_MEAN_GAP / 2)), Variable(0.0)
        n_taken = Variable(0)
        for n in loop(n_live):
            i = self._live[n]
            score = self.scores[i]
            heavy = score >= least
            owed.value -= select(heavy, 0.0, self._weights[n])
            due = owed.value < 0
            # Gaps vary from 1 to 2 thresholds, or they could keep step with the symbols' labels.
            owed.value += select(due, threshold * (1 + gap.value), 0)
            turned = gap.value + _GOLDEN
            gap.value = select(due, turned - floor(turned), gap.value)
            # These overwrite entries that have been read.
            self._live[n_taken.value] = i
            self._weights[n_taken.value] = select(heavy | due, 1.0, 0)
            n_taken.value += index(any_lane(heavy | due))
        for n in loop(n_taken.value):
            self._chosen[Choice(length.value, minimum(n, self.limit) + 1)] = self._live[n]
            length.value = minimum(length.value + self._weights[n], self.limit)
        self._finish(length.value)

    def take_heaviest(self, count: Index, greatest: Lanes, limit: Index) -> None:
        """Keep the heaviest as they are, and drop the rest."""
        _, total = self._weigh(count, greatest, lanes(_BARELY_ALIVE))
        self._least.value, self.log_total.value = DEAD, greatest + log(total)
        left, length, last = self._weights, Variable(0.0), Variable(-1.0)
        for i in loop(count):
            left[i] = self.scores[i]
        for slot in loop(minimum(count, limit)):
            leader = Variable(Leader.none())
            for i in loop(count):
                left[i] = select(last.value == i, DEAD, left[i])
                leader.value = leader.value.challenged(left[i], i)
            self._chosen[slot] = last.value = leader.value.place
            length.value += select(leader.value.score > DEAD, 1.0, 0)
        self._finish(length.value)

    def _weigh(self, count: Index, greatest: Lanes, cutoff: Lanes) -> tuple[Index, Lanes]:
        n_live, total, self._count.value = Variable(0), Variable(0.0), count
        for i in loop(count):
            self._live[n_live.value] = i
            n_live.value += index(any_lane(self.scores[i] >= cutoff))
        for n in loop(n_live.value):
            score = self.scores[self._live[n]]
            self._weights[n] = weight = select(score >= cutoff, exp(score - greatest), 0)
            total.value += weight
        return n_live.value, total.value

    def _threshold(self, n_live: Index, total: Lanes, tolerance: Lanes) -> Lanes:
        """Each round lowers a threshold at which the list is sure to fit."""
        threshold = Variable(tolerance)
        with when(n_live > self.limit):
            n_weighed = fold(n_live, 0.0, lambda n, i: n + select(self._weights[i] > 0, 1.0, 0))
            crowded = n_weighed > self.limit
            threshold.value = select(crowded, total / self.limit, tolerance)
            for _ in loop(select(any_lane(crowded), index(_REFINEMENTS), 0)):
                light, room = Variable(0.0), Variable(lanes(self.limit))
                for n in loop(n_live):
                    heavy = self._weights[n] >= threshold.value
                    light.value += select(heavy, 0.0, self._weights[n])
                    room.value -= select(heavy, 1.0, 0)
                lower = maximum(light.value / maximum(room.value, 1), tolerance)
                threshold.value = select(crowded, minimum(lower, threshold.value), tolerance)
        return threshold.value

    def _finish(self, lengths: Lanes) -> None:
        self._lengths[0] = lengths
        longest = fold(width(), 0, lambda n, lane: maximum(n, whole(self._lengths.lane(0, lane))))
        self.length.value = longest

"""A frame's check on its own result.

The two messages that meet at any time, with the sample between them, give the likelihood of the
whole frame. Exact filters give the same at every time. It drifts where one has lost weight that
the other has kept.
"""

import math

from hmmjoint._simd.control import Variable
from hmmjoint._simd.elementary import maximum, minimum
from hmmjoint._simd.lanes import Lanes, lanes
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import Index


class Consistency:
    """Follows that log-likelihood, less the sum of all the backward filter's terms."""

    def __init__(self, segment: Index) -> None:
        self.backward_terms = Table(lanes(0), segment)
        self._lead, self._least, self._greatest = (Variable(0.0) for _ in range(3))

    def start(self) -> None:
        self._lead.value, self._least.value, self._greatest.value = 0, math.inf, -math.inf

    def add(self, i: Index, meeting: Lanes, forward_term: Lanes) -> None:
        """At the segment's symbol `i`, the normalised messages gave the log-weight `meeting`."""
        lead = self._lead.value - self.backward_terms[i]
        self._least.value = minimum(lead + meeting, self._least.value)
        self._greatest.value = maximum(lead + meeting, self._greatest.value)
        self._lead.value = lead + forward_term

    @property
    def drift(self) -> Lanes:
        return self._greatest.value - self._least.value

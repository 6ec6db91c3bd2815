"""What the receivers that detect one user at a time have in common."""

import abc
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from hmmjoint._engine.observation import Observation, observe, require_reference
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior

MAX_ITERATIONS = 100


class Decisions(NamedTuple):
    extrinsic_llr: NDArray[Any]
    channel: NDArray[Any]
    variance: NDArray[Any] | None = None


class Rival(abc.ABC):
    """A receiver that takes each wanted user in turn for the desired one."""

    workers: int | None
    outliers: str

    def __call__(
        self,
        received: ArrayLike,
        link: Link,
        prior_llr: ArrayLike | None = None,
        *,
        priors: Sequence[ArrayLike | None] | None = None,
    ) -> Posterior:
        """LLRs and channels of the desired user, and of each other that has pilots and bits.

        The arguments are as for `BeliefPropagation`.
        """
        seen = observe(received, link, self.outliers, self.workers, prior_llr, priors=priors)
        require_reference(seen, link)
        found = (self._detect_user(k, seen, link) for k in range(len(link.users)))
        llrs, channels, variances = zip(*found, strict=True)
        return seen.posterior(llrs, channels, channel_variance=variances[0])

    def _detect_user(self, k: int, seen: Observation, link: Link) -> tuple[Any, ...]:
        if k == 0:
            return self._detect(seen, link)
        user = link.users[k]
        if user.constellation is GAUSSIAN or not user.known_symbols(seen.n_symbols).any():
            return (None,) * len(Decisions._fields)
        order = [k, *range(k), *range(k + 1, len(link.users))]
        return self._detect(
            replace(seen, priors=tuple(seen.priors[i] for i in order)),
            replace(link, users=tuple(link.users[i] for i in order)),
        )

    @abc.abstractmethod
    def _detect(self, seen: Observation, link: Link) -> Decisions:
        """Detect user 0."""

"""The Gaussian-mixture belief-propagation receiver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from hmmjoint import _checks
from hmmjoint._engine import runner
from hmmjoint._engine.budget import needs_signal_subspace
from hmmjoint._engine.effort import choose_effort
from hmmjoint._engine.idle import idle_stretches
from hmmjoint._engine.observation import Flags, Observation, observe, require_reference
from hmmjoint._engine.outliers import POLICIES
from hmmjoint._engine.threads import check_workers
from hmmjoint._engine.tracking import tracked_users, with_only
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior

MAX_COMPONENTS = 2**14


@dataclass(frozen=True)
class BeliefPropagation:
    """Detect the symbols and track every user's fading at once.

    Given the symbols, the channels are Gaussian, so a message is a Gaussian mixture. A filter runs
    each way, branching on the users' symbols and then reducing the mixture. A symbol's posterior
    multiplies the two messages that exclude its sample, divides by the prior, and applies it.

    Parameters
    ----------
    components : int, optional
        The most in a message, used wherever they could help. By default a filter keeps as many as
        each symbol needs for near-optimal BER.
    reduction : {"merge", "prune"}
        Cluster the components and match moments, or keep the heaviest.
    symmetry : bool
        Let one component stand for all equally likely rotations of a user's channel and symbols.
    precision : {"auto", "single", "double"}
        Of the arithmetic. Results are always float64 and complex128.
    workers : int, optional
        Threads; by default one per core. Results don't depend on it.
    outliers : {"erase", "keep"}
        Treat samples that the link could not have produced as missing and refuse a signal of the
        wrong scale, or do neither.

    Examples
    --------
    >>> import hmmjoint as hj
    >>> link = hj.Link.from_db(snr_db=20, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
    >>> frames = hj.simulate(link, n_frames=100, n_symbols=200, rng=1)
    >>> posterior = hj.BeliefPropagation()(frames.received, link)
    >>> bool((posterior.bits != frames.bits).mean() < 0.002)
    True
    """

    components: int | None = None
    reduction: Literal["merge", "prune"] = "merge"
    symmetry: bool = True
    precision: Literal["auto", "single", "double"] = "auto"
    workers: int | None = None
    outliers: Literal["erase", "keep"] = "erase"

    def __post_init__(self) -> None:
        if self.components is not None:
            count = _checks.whole_number("components", self.components, 1, MAX_COMPONENTS)
            object.__setattr__(self, "components", count)
        _checks.one_of("reduction", self.reduction, ("merge", "prune"))
        _checks.one_of("symmetry", self.symmetry, (True, False))
        _checks.one_of("precision", self.precision, ("auto", "single", "double"))
        _checks.one_of("outliers", self.outliers, POLICIES)
        check_workers(self.workers)

    def __call__(
        self,
        received: ArrayLike,
        link: Link,
        prior_llr: ArrayLike | None = None,
        interferer_prior_llr: ArrayLike | None = None,
        *,
        priors: Sequence[ArrayLike | None] | None = None,
    ) -> Posterior:
        """The posterior, given `received[..., symbol, antenna]` and priors shaped like the LLRs.

        A sample that is masked on any antenna is left out.
        """
        seen = observe(
            received, link, self.outliers, self.workers, prior_llr, interferer_prior_llr, priors
        )
        require_reference(seen, link)
        kept = tracked_users(link)
        part = replace(seen, priors=tuple(seen.priors[k] for k in kept))
        missing, fields = self._detect(part, with_only(link, kept))
        for name in ("extrinsic_llrs", "channels"):
            found = dict(zip(kept, fields[name], strict=True))
            fields[name] = [found.get(k) for k in range(len(link.users))]
        return replace(seen, missing=missing).posterior(**fields)

    def _detect(self, seen: Observation, link: Link) -> tuple[Flags, dict[str, Any]]:
        """The samples that were left out, and what the recursion found."""
        merge = self.reduction == "merge"
        recipe = runner.Recipe(
            **choose_effort(link, seen, self.components, merge, self.symmetry)._asdict(),
            wanted=runner.DETECTION | {"interference"},
            precision=self.precision,
            symmetry=self.symmetry,
            signal_subspace=needs_signal_subspace(link),
        )
        if link.intermittent and self.outliers == "erase":
            idle = idle_stretches(seen, link, recipe, self.workers)
            seen = replace(seen, missing=seen.missing | idle)
        return seen.missing, runner.run(seen, link, recipe, self.workers)

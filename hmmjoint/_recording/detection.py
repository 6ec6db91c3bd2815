"""From samples to bits: check the recording, fit what is not known of the link, and detect."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hmmjoint._engine.observation import observe_unscreened
from hmmjoint._learning.checking.evidence import error_probabilities
from hmmjoint._learning.checking.held_out import llr_scale
from hmmjoint._learning.excerpt import excerpt_of
from hmmjoint._learning.fit import Fit, fit_link
from hmmjoint._learning.heavy_tails import softened_llr
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior
from hmmjoint._receivers.bp import BeliefPropagation

_log = logging.getLogger("hmmjoint")

_CHECKED_SYMBOLS = 2**15


@dataclass(frozen=True, eq=False)
class Detection:
    """What `detect` found.

    Attributes
    ----------
    fit : Fit
    posterior : Posterior
        Its LLRs are 0 at the symbols that the fit left out, such as idle ones.
    """

    fit: Fit
    posterior: Posterior

    @property
    def heard(self) -> np.ndarray:
        """Which bits had a sample, shaped like the LLRs."""
        user, missing = self.fit.link.desired, np.asarray(self.posterior.missing)
        is_present = ~missing[..., user.data_mask(missing.shape[-1])]
        return is_present.repeat(user.constellation.bits_per_symbol, axis=-1)

    @property
    def predicted_ber(self) -> float:
        """The error rate of the `heard` bits, if their LLRs are true."""
        chances = error_probabilities(self.posterior.llr[self.heard])
        return float(chances.sum()) / max(chances.size, 1)


def detect(
    received: ArrayLike,
    like: Link,
    *,
    fixed: Collection[str] = (),
    check: bool = True,
    workers: int | None = None,
) -> Detection:
    """Fit the link and run belief propagation, as `python -m hmmjoint detect` does.

    The desired user's LLRs are then weakened if the noise has heavy tails, or if they are too sure
    of held-out pilots. That changes no decision. The arguments are those of `fit_link`.
    """
    fit = fit_link(received, like, fixed=fixed, check=check, workers=workers)
    _log.info("detecting")
    seen = observe_unscreened(received, like, workers)
    seen = replace(seen, missing=fit.missing.reshape(seen.missing.shape))
    link = replace(fit.link, intermittent=False)  # the idle stretches are missing already
    posterior = BeliefPropagation(workers=workers)(seen.masked(), link)
    _log.info("checking the LLRs")
    scale = llr_scale(excerpt_of(seen, seen.missing, link, _CHECKED_SYMBOLS, workers), link)
    sizes = np.minimum(abs(softened_llr(posterior, seen, link)), scale * abs(posterior.llr))
    llr = np.copysign(sizes, posterior.llr)
    return Detection(fit, replace(posterior, llr=llr, extrinsic_llr=llr))

"""From samples to bits: check the recording, fit what is not known of the link, and detect."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hmmjoint._learning.checking.evidence import error_probabilities
from hmmjoint._learning.fit import Fit, fit_link
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior
from hmmjoint._receivers.bp import BeliefPropagation

_log = logging.getLogger("hmmjoint")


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

    The arguments are those of `fit_link`.
    """
    fit = fit_link(received, like, fixed=fixed, check=check, workers=workers)
    _log.info("detecting")
    samples: np.ma.MaskedArray = np.ma.asanyarray(received)
    mask = fit.missing.repeat(like.antennas).reshape(samples.shape)
    receiver = BeliefPropagation(workers=workers)
    return Detection(fit, receiver(np.ma.array(samples.data, mask=mask), fit.link))

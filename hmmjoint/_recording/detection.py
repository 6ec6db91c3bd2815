"""From samples to bits: check the pilots, fit what is not known of the link, and detect."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._learning.checking.pilots import check_pilots
from hmmjoint._learning.fit import fit_link
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior
from hmmjoint._receivers.bp import BeliefPropagation
from hmmjoint._recording.link_file import ToldLink


class Detection(NamedTuple):
    link: Link
    standard_errors: dict[str, float]
    posterior: Posterior
    is_unconfirmed: bool  # the check ran, and could not see the pilots


def detect(received: NDArray[np.complex128], told: ToldLink, *, check: bool) -> Detection:
    is_unconfirmed = check and not check_pilots(
        received, told.link, knows_fading=told.knows_fading, knows_ratios=told.knows_ratios
    )
    link, standard_errors = told.link, {}
    if not told.is_complete:
        fit = fit_link(received, like=link, fixed=told.fixed)
        link, standard_errors = fit.link, fit.standard_errors
    return Detection(link, standard_errors, BeliefPropagation()(received, link), is_unconfirmed)


def summary(posterior: Posterior) -> str:
    """Two lines of TOML comments."""
    missing = np.atleast_2d(np.asarray(posterior.missing))
    odds = np.exp(-abs(posterior.llr))
    expected_ber = (odds / (1 + odds)).sum() / max(odds.size, 1)
    return (
        f"# {len(missing):,} frame(s) of {missing.shape[1]:,} symbols, {missing.sum():,} missing\n"
        f"# {odds.size:,} bits, whose LLRs predict a BER of {expected_ber:.2g}"
    )

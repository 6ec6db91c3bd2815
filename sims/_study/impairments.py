"""What the simulator adds to a link without the receivers being told, and priors that they are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hmmjoint as hj
from sims._common.checks import number

PRIOR_KEYWORDS = ("prior_llr", "interferer_prior_llr")
_RANGES = {
    "carrier_offset": (-0.5, 0.5),
    "impulse_probability": (0, 1),
    "impulse_db": (-200, 200),
    "missing_probability": (0, 1),
    "prior_snr_db": (-math.inf, 200),
    "interferer_prior_snr_db": (-math.inf, 200),
}
KEYS = tuple(_RANGES)


@dataclass(frozen=True, kw_only=True)
class Impairments:
    """These keys of `[link]`. Probabilities are per symbol, and strike every antenna at once."""

    carrier_offset: float = 0.0
    impulse_probability: float = 0.0
    impulse_db: float = 30.0  # over the mean received power
    missing_probability: float = 0.0
    prior_snr_db: float | None = None
    interferer_prior_snr_db: float | None = None

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "Impairments":
        given = {key: table[key] for key in _RANGES if table.get(key) is not None}
        return cls(**{key: number(key, value, *_RANGES[key]) for key, value in given.items()})

    @property
    def prior_snrs_db(self) -> dict[str, float]:
        """By the keyword under which a receiver is given the prior."""
        snrs = zip(PRIOR_KEYWORDS, (self.prior_snr_db, self.interferer_prior_snr_db), strict=True)
        return {keyword: snr_db for keyword, snr_db in snrs if snr_db is not None}

    def damage(
        self, received: NDArray[np.complex128], link: hj.Link, rng: np.random.Generator
    ) -> NDArray[np.complex128]:
        """Add the impulses in place, and mask the missing samples."""
        if self.impulse_probability:
            struck = rng.random(received.shape[:-1]) < self.impulse_probability
            deviation = math.sqrt(link.total_power * 10 ** (self.impulse_db / 10) / 2)
            real, imaginary = rng.normal(0, deviation, (2, struck.sum(), link.antennas))
            received[struck] += real + 1j * imaginary
        if self.missing_probability:
            lost = rng.random(received.shape[:-1]) < self.missing_probability
            received[lost] = 0  # so that a receiver gains nothing by ignoring the mask
            return np.ma.masked_array(received, np.repeat(lost[..., None], link.antennas, -1))
        return received

    def priors(self, frames: hj.Frames, rng: np.random.Generator) -> dict[str, NDArray[np.float64]]:
        """The receiver's keywords: the LLRs of each bit seen once more, as BPSK in white noise."""
        priors = {}
        for keyword, snr_db in self.prior_snrs_db.items():
            bits = frames.bits if keyword == "prior_llr" else frames.interferer_bits
            if bits is not None:
                mean = 4 * 10 ** (snr_db / 10)
                priors[keyword] = rng.normal(mean * (1 - 2 * bits), math.sqrt(2 * mean))
        return priors

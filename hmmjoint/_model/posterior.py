"""What a receiver returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Posterior:
    """Beliefs about the bits and the channels, given y. Leading axes are frames.

    Attributes
    ----------
    llr : (..., data bits)
        log P(bit 0 | y) / P(bit 1 | y).
    channel : (..., symbols, antennas)
        E[h | y].
    channel_variance : (..., symbols)
        E[|h - channel|^2 | y], averaged over antennas.
    interference : (..., symbols, antennas)
        E[h' x' | y].
    log_likelihood : (...)
        log p(y) in nats.
    missing : (..., symbols)
        The samples that were left out.
    extrinsic_llr : (..., data bits)
        `llr` less the prior. It stays finite where the prior is infinite.
    interferer_llr, interferer_channel
        None where the interferer's sign can't be known.
    """

    llr: NDArray[np.float64]
    channel: NDArray[np.complex128] | None = None
    channel_variance: NDArray[np.float64] | None = None
    interference: NDArray[np.complex128] | None = None
    log_likelihood: NDArray[np.float64] | None = None
    missing: NDArray[np.bool_] | None = None
    extrinsic_llr: NDArray[np.float64] | None = None
    interferer_llr: NDArray[np.float64] | None = None
    interferer_channel: NDArray[np.complex128] | None = None

    @cached_property
    def bits(self) -> NDArray[np.int8]:
        """Hard decisions, shaped like `llr`."""
        return (np.asarray(self.llr) < 0).view(np.int8)

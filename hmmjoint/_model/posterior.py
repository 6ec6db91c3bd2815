"""What a receiver returns."""

from dataclasses import InitVar, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hmmjoint._model.per_user import as_records, takes_users


@dataclass(frozen=True, eq=False)
class UserPosterior:
    """Beliefs about one user, as `Posterior` has them for user 0.

    They are None where the user's sign can't be known, or the receiver doesn't detect it. A
    `GAUSSIAN` user has no LLRs.

    Attributes
    ----------
    llr, extrinsic_llr : (..., data bits)
    channel : (..., symbols, antennas)
    """

    llr: NDArray[np.float64] | None = None
    channel: NDArray[np.complex128] | None = None
    extrinsic_llr: NDArray[np.float64] | None = None

    @property
    def bits(self) -> NDArray[np.int8] | None:
        """Hard decisions, shaped like `llr`."""
        return None if self.llr is None else _decisions(self.llr)


@takes_users
@dataclass(frozen=True, eq=False)
class Posterior:
    """Beliefs about the bits and the channels, given y. Leading axes are frames.

    `users[k]` has each user's. `users=` may be passed in place of the fields that it holds.

    Attributes
    ----------
    llr : (..., data bits)
        log P(bit 0 | y) / P(bit 1 | y), for the desired user.
    channel : (..., symbols, antennas)
        E[h | y], likewise.
    channel_variance : (..., symbols)
        `E[|h - channel|^2 | y]`, averaged over antennas.
    interference : (..., symbols, antennas)
        The sum of E[h x | y] over all the other users.
    log_likelihood : (...)
        log p(y) in nats.
    missing : (..., symbols)
        The samples that were left out.
    extrinsic_llr : (..., data bits)
        `llr` less the prior. It stays finite where the prior is infinite.
    interferer_llr, interferer_channel, interferer_extrinsic_llr
        User 1's. None where its sign can't be known.
    others : tuple of UserPosterior, or None
        Users 2 and 3.
    n_users : int
        How many users the link has.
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
    interferer_extrinsic_llr: NDArray[np.float64] | None = None
    others: tuple[UserPosterior, ...] | None = None
    n_users: InitVar[int] = 1  # no field, since programs save every field as an array

    def __post_init__(self, n_users: int) -> None:
        vars(self).update(n_users=len(as_records(self, UserPosterior, n_users)))

    @property
    def users(self) -> tuple[UserPosterior, ...]:
        """The beliefs about each user of the link."""
        return as_records(self, UserPosterior, vars(self)["n_users"])

    @cached_property
    def bits(self) -> NDArray[np.int8]:
        """Hard decisions, shaped like `llr`."""
        return _decisions(self.llr)


def _decisions(llr: NDArray[np.float64]) -> NDArray[np.int8]:
    return (np.asarray(llr) < 0).view(np.int8)

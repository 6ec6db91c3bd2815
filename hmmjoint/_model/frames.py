"""What the simulator returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks
from hmmjoint._model.link import Link
from hmmjoint._model.per_user import as_fields, as_records, takes_users


@dataclass(frozen=True, eq=False)
class UserFrames:
    """What one user sent, and through what.

    Attributes
    ----------
    bits : (frames, data bits)
        None for a `GAUSSIAN` user.
    symbols : (frames, symbols)
    channel : (frames, symbols, antennas)
    """

    bits: NDArray[np.int8] | None
    symbols: NDArray[np.complex128]
    channel: NDArray[np.complex128]


@takes_users
@dataclass(frozen=True, eq=False)
class Frames:
    """What was received, and the truth behind it.

    `users[k]` has each user's. `users=` may be passed in place of the fields that it holds.

    Attributes
    ----------
    received : (frames, symbols, antennas)
    bits, symbols, channel
        The desired user's, as in `UserFrames`.
    interferer_bits, interferer_symbols, interferer_channel
        User 1's, or None.
    others : tuple of UserFrames, or None
        Users 2 and 3.
    """

    received: NDArray[np.complex128]
    bits: NDArray[np.int8]
    symbols: NDArray[np.complex128]
    channel: NDArray[np.complex128]
    interferer_bits: NDArray[np.int8] | None = None
    interferer_symbols: NDArray[np.complex128] | None = None
    interferer_channel: NDArray[np.complex128] | None = None
    others: tuple[UserFrames, ...] | None = None

    @property
    def users(self) -> tuple[UserFrames, ...]:
        """The truth about each user of the link."""
        return as_records(self, UserFrames)

    def only(self, frames: Any) -> "Frames":
        """The frames that a slice, a mask or a list of indices picks."""

        def cut(array: Any) -> Any:
            return None if array is None else array[frames]

        users = [UserFrames(*map(cut, vars(user).values())) for user in self.users]
        return Frames(self.received[frames], **as_fields(users))


def check_frames(frames: Frames, link: Link) -> None:
    """Refuse frames that were plainly drawn from another link."""
    _checks.instance("frames", frames, Frames)
    _checks.instance("link", link, Link)
    if len(frames.users) != len(link.users):
        raise ValueError(
            f"frames and link must have as many users, got {len(frames.users)} and"
            f" {len(link.users)}"
        )
    if frames.bits.shape[-1] != link.desired.bits_in(frames.symbols.shape[-1]):
        raise ValueError("frames and link must have the same pilots and constellation")

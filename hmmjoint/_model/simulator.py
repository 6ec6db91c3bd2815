"""Draw frames of a link."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._model import drawing
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.fading import Fading, check_fading
from hmmjoint._model.frames import Frames, UserFrames
from hmmjoint._model.link import Link
from hmmjoint._model.per_user import as_fields
from hmmjoint._model.user import User


def simulate(
    link: Link,
    n_frames: int | None = None,
    n_symbols: int | None = None,
    rng: _checks.Seed = None,
    *,
    bits: ArrayLike | None = None,
    interferer_bits: ArrayLike | None = None,
    user_bits: Sequence[ArrayLike | None] | None = None,
    fading: Fading | None = None,
    interferer_fading: Fading | None = None,
    carrier_offset: float = 0.0,
) -> Frames:
    """Draw independent frames of y = the sum over users of h x, plus noise.

    Parameters
    ----------
    n_frames, n_symbols : int
        They may be left out when the desired user's bits are given.
    rng : seed or Generator
    user_bits : list with an array_like (frames, data bits) or None for each user
        Random by default. Random bits fill up a last symbol that these leave part empty.
    bits, interferer_bits : array_like
        Short for the first two of `user_bits`.
    fading, interferer_fading : GaussMarkov, Jakes, Autoregressive or Rician
        In place of the link's: the first for every user, and the second for all but user 0.
    carrier_offset : float
        The receiver's frequency error, in cycles per symbol. It turns every channel.

    Examples
    --------
    >>> frames = simulate(Link.from_db(20, 3, antennas=2), n_frames=10, n_symbols=200, rng=1)
    >>> frames.received.shape, frames.bits.shape
    ((10, 200, 2), (10, 150))
    """
    _checks.instance("link", link, Link)
    given = _checks.per_user(
        "user_bits", user_bits, len(link.users), bits=bits, interferer_bits=interferer_bits
    )
    if (desired_bits := next(iter(given.values()))) is not None:
        given_frames, given_bits = np.atleast_2d(desired_bits).shape[-2:]
        n_frames = given_frames if n_frames is None else n_frames
        n_symbols = link.desired.symbols_for(given_bits) if n_symbols is None else n_symbols
    n_frames = _checks.whole_number("n_frames", n_frames, 0)
    n_symbols = _checks.whole_number("n_symbols", n_symbols, 1)
    _checks.possible_size(n_frames, n_symbols, link.antennas)
    carrier_offset = _checks.real_number("carrier_offset", carrier_offset, -0.5, 0.5)
    for name, law in (("fading", fading), ("interferer_fading", interferer_fading)):
        if law is not None:
            check_fading(name, law)

    rng, shape = _checks.generator(rng), (n_frames, n_symbols, link.antennas)
    received, scale = drawing.complex_normal(rng, shape), math.sqrt(link.noise_variance)
    truth, places = [], _places_in_bursts(link.break_probability, shape[:2], rng)
    for k, (user, (name, own_bits)) in enumerate(zip(link.users, given.items(), strict=True)):
        data, x = _send(user, name, own_bits, n_frames, n_symbols, rng)
        law = (interferer_fading if k else None) or fading or user.fading
        h = _channel(law, user.power, shape, places, rng)
        if offset := user.frequency_offset + carrier_offset:
            h *= np.exp(2j * np.pi * offset * np.arange(n_symbols))[:, None]
        drawing.add_signal(received, scale, h, x)
        scale = 1.0
        truth.append(UserFrames(data, x, h))
    if link.antenna_gains:
        received *= link.antenna_gains
    if link.dc_offset:
        received += link.dc_offset
    return Frames(received, **as_fields(truth))


def _places_in_bursts(
    break_probability: float, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]] | None:
    """For each symbol, its unbroken stretch and its place in that; None if there are no breaks."""
    if not break_probability:
        return None
    is_start = rng.random(shape) < break_probability
    is_start[:, 0] = True
    burst = is_start.cumsum().reshape(shape) - 1
    return burst, np.arange(burst.size).reshape(shape) - np.flatnonzero(is_start)[burst]


def _channel(
    law: Fading,
    power: float,
    shape: tuple[int, int, int],
    places: tuple[NDArray[np.intp], NDArray[np.intp]] | None,
    rng: np.random.Generator,
) -> NDArray[np.complex128]:
    if places is None:
        return law.draw(power, shape, rng)
    n_bursts, longest = (int(index.max(initial=0)) + 1 for index in places)
    return law.draw(power, (n_bursts, longest, shape[2]), rng)[places]


def _send(
    user: User,
    name: str,
    given: ArrayLike | None,
    n_frames: int,
    n_symbols: int,
    rng: np.random.Generator,
) -> tuple[NDArray[np.int8] | None, NDArray[np.complex128]]:
    """A user's bits and symbols."""
    if user.constellation is not GAUSSIAN:
        bits = _data_bits(user, name, given, (n_frames, user.bits_in(n_symbols)), rng)
        return bits, user.modulate(bits, n_symbols)
    if given is not None:
        raise ValueError(f"{name} was given, but GAUSSIAN symbols carry no bits")
    data = drawing.complex_normal(rng, (n_frames, int(user.data_mask(n_symbols).sum())))
    return None, user.framed(data, n_symbols)


def _data_bits(
    user: User, name: str, given: ArrayLike | None, shape: tuple[int, int], rng: np.random.Generator
) -> NDArray[np.int8]:
    data = rng.integers(2, size=shape, dtype=bool).view(np.int8)
    if given is not None:
        given = np.atleast_2d(_checks.bit_array(name, given))
        spare = shape[1] - given.shape[-1]
        if given.shape[:-1] != shape[:1] or not 0 <= spare < user.constellation.bits_per_symbol:
            raise ValueError(
                f"{name} must have shape {shape} to fill the frames, got {given.shape}"
            )
        data[:, : given.shape[1]] = given
    return data

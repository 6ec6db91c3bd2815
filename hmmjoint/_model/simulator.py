"""Draw frames of a link."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._model import drawing
from hmmjoint._model.fading import Jakes, complex_normal, gauss_markov
from hmmjoint._model.link import Link, User


@dataclass(frozen=True, eq=False)
class Frames:
    """What was received, and the truth behind it. With no interferer, its fields are None.

    Attributes
    ----------
    received, channel, interferer_channel : (frames, symbols, antennas)
    bits, interferer_bits : (frames, data bits)
    symbols, interferer_symbols : (frames, symbols)
    """

    received: NDArray[np.complex128]
    bits: NDArray[np.int8]
    symbols: NDArray[np.complex128]
    channel: NDArray[np.complex128]
    interferer_bits: NDArray[np.int8] | None = None
    interferer_symbols: NDArray[np.complex128] | None = None
    interferer_channel: NDArray[np.complex128] | None = None


def check_frames(frames: Frames, link: Link) -> None:
    """Refuse frames that were plainly drawn from another link."""
    _checks.instance("frames", frames, Frames)
    _checks.instance("link", link, Link)
    if (link.interferer is None) != (frames.interferer_channel is None):
        raise ValueError("frames and link must both have an interferer, or neither")
    if frames.bits.shape[-1] != link.desired.bits_in(frames.symbols.shape[-1]):
        raise ValueError("frames and link must have the same pilots and constellation")


def simulate(
    link: Link,
    n_frames: int | None = None,
    n_symbols: int | None = None,
    rng: _checks.Seed = None,
    *,
    bits: ArrayLike | None = None,
    interferer_bits: ArrayLike | None = None,
    fading: Jakes | None = None,
    interferer_fading: Jakes | None = None,
    carrier_offset: float = 0.0,
) -> Frames:
    """Draw independent frames of y = h x + h' x' + n.

    Parameters
    ----------
    n_frames, n_symbols : int
        They may be left out when `bits` is given.
    rng : seed or Generator
    bits, interferer_bits : array_like, (frames, data bits)
        Random by default. Random bits fill up a last symbol that these leave part empty.
    fading, interferer_fading : Jakes
        In place of the link's Gauss-Markov fading. The interferer's defaults to `fading`.
    carrier_offset : float
        The receiver's frequency error, in cycles per symbol. It turns both channels.

    Examples
    --------
    >>> frames = simulate(Link.from_db(20, 3, antennas=2), n_frames=10, n_symbols=200, rng=1)
    >>> frames.received.shape, frames.bits.shape
    ((10, 200, 2), (10, 150))
    """
    _checks.instance("link", link, Link)
    if bits is not None:
        given_frames, given_bits = np.atleast_2d(bits).shape[-2:]
        n_frames = given_frames if n_frames is None else n_frames
        n_symbols = link.desired.symbols_for(given_bits) if n_symbols is None else n_symbols
    n_frames = _checks.whole_number("n_frames", n_frames, 0)
    n_symbols = _checks.whole_number("n_symbols", n_symbols, 1)
    _checks.possible_size(n_frames, n_symbols, link.antennas)
    offset = _checks.real_number("carrier_offset", carrier_offset, -0.5, 0.5)
    for name, value in (("fading", fading), ("interferer_fading", interferer_fading)):
        if value is not None:
            _checks.instance(name, value, Jakes)
    if link.interferer is None and interferer_bits is not None:
        raise ValueError("interferer_bits was given, but the link has no interferer")

    rng, shape = _checks.generator(rng), (n_frames, n_symbols, link.antennas)
    received, scale = complex_normal(rng, shape), math.sqrt(link.noise_variance)
    settings = (("", bits, fading), ("interferer_", interferer_bits, interferer_fading or fading))
    truth: dict[str, Any] = {}
    for user, (prefix, given, process) in zip(link.users, settings, strict=False):
        data = _data_bits(user, f"{prefix}bits", given, (n_frames, user.bits_in(n_symbols)), rng)
        x = user.modulate(data, n_symbols)
        h = (process or gauss_markov)(user, shape, rng)
        if offset:
            h *= np.exp(2j * np.pi * offset * np.arange(n_symbols))[:, None]
        drawing.add_signal(received, scale, h, x)
        scale = 1.0
        truth |= {f"{prefix}bits": data, f"{prefix}symbols": x, f"{prefix}channel": h}
    return Frames(received, **truth)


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

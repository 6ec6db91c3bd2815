"""The information rate of a link."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks
from hmmjoint._engine import runner
from hmmjoint._engine.budget import choose_budget, needs_signal_subspace, tightened
from hmmjoint._engine.observation import observe
from hmmjoint._model.frames import Frames, check_frames
from hmmjoint._model.link import Link
from hmmjoint._model.simulator import simulate

_SYMBOLS_BY_DEFAULT = 400_000
_SYMBOLS_AT_ONCE = 2**18
_LEAST_FRAMES = 32
_FINER = 0.1  # a probability is more sensitive to the limits than a decision is


@dataclass(frozen=True)
class InformationRate:
    """I(X; Y) for independent, equally likely data symbols.

    Attributes
    ----------
    value, standard_error : float
        In bits per data symbol.
    per_channel_use : float
        In bits per symbol, counting the pilots and the preamble.
    """

    value: float
    standard_error: float
    per_channel_use: float


def information_density(
    frames: Frames, link: Link, *, components: int | None = None, workers: int | None = None
) -> NDArray[np.float64]:
    """log2 P(x | y) / P(x) for each frame, where x is the desired user's data.

    Its mean is the frame's mutual information. The other users' data is unknown. P(x | y) is taken
    symbol by symbol, each given the earlier ones and all of y. No factor exceeds 1, so neither can
    the result exceed the number of bits sent, and an imperfect receiver can only lower its mean.

    Parameters
    ----------
    components, workers
        As for `BeliefPropagation`.
    """
    check_frames(frames, link)
    seen = observe(frames.received, link, "keep", workers)
    budget = choose_budget(link, seen, components)
    recipe = runner.Recipe(
        budget=tightened(budget, budget.components, _FINER) if budget.tolerance else budget,
        wanted=frozenset({"surprisal"}),
        assumed=(frames.symbols.reshape(seen.missing.shape),),
        backward_assumes=False,
        signal_subspace=needs_signal_subspace(link),
    )
    surprisal = runner.run(seen, link, recipe, workers)["surprisal"].sum(axis=1)
    if not np.isfinite(surprisal).all():
        raise ValueError("frames holds data symbols that are not in the link's constellation")
    return seen.unflattened(link.desired.bits_in(seen.n_symbols) - surprisal / math.log(2))


def information_rate(
    link: Link,
    n_symbols: int = 200,
    n_frames: int | None = None,
    rng: _checks.Seed = None,
    *,
    components: int | None = None,
    workers: int | None = None,
) -> InformationRate:
    """Estimate the rate of frames of `n_symbols` by simulation, by default from 400,000 symbols.

    Parameters
    ----------
    link : Link
    n_symbols, n_frames : int
        The length of a frame, and how many to draw.
    rng : int or numpy.random.Generator, optional
    components, workers
        As for `BeliefPropagation`.

    Returns
    -------
    InformationRate

    Examples
    --------
    >>> link = Link.from_db(snr_db=0, sir_db=3, antennas=2)
    >>> round(information_rate(link, n_frames=500, rng=1).value, 1)
    0.7
    """
    _checks.instance("link", link, Link)
    n_symbols = _checks.whole_number("n_symbols", n_symbols, 1, _checks.MAX_SAMPLES)
    if n_frames is None:
        n_frames = max(_LEAST_FRAMES, _SYMBOLS_BY_DEFAULT // n_symbols)
    _checks.possible_size(_checks.whole_number("n_frames", n_frames, 2), n_symbols, link.antennas)
    n_data = link.desired.bits_in(n_symbols) // link.desired.constellation.bits_per_symbol
    if n_data == 0:
        raise ValueError(f"a frame of n_symbols = {n_symbols} holds no data on this link")
    rng, step = _checks.generator(rng), max(_LEAST_FRAMES, _SYMBOLS_AT_ONCE // n_symbols)
    batches = (
        simulate(link, min(step, n_frames - i), n_symbols, rng) for i in range(0, n_frames, step)
    )
    bits = np.concatenate(
        [information_density(b, link, components=components, workers=workers) for b in batches]
    )
    error = bits.std(ddof=1) / math.sqrt(n_frames)
    return InformationRate(
        *map(float, (bits.mean() / n_data, error / n_data, bits.mean() / n_symbols))
    )

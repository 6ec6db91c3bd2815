"""A user's own channel: call it on the frames that were drawn, and check what it returns."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

import hmmjoint as hj
from sims._study.plugins import Plugin, shaped

ARGUMENTS = ("frames", "link", "rng")


def pass_through(
    channel: Plugin, frames: hj.Frames, link: hj.Link, rng: np.random.Generator, keep_fades: bool
) -> hj.Frames:
    """With `keep_fades`, the channel may turn each user's h, but not change its magnitude."""
    fades = _magnitudes(frames) if keep_fades else None
    output = channel.built(frames, link, rng)
    if isinstance(output, hj.Frames):
        _check_truth(output, frames)
        frames, output = output, output.received
    if fades is not None and not np.allclose(_magnitudes(frames), fades, atol=0):
        raise ValueError(
            'it replaces the fades that sampling = "importance" has forced; use plain sampling'
        )
    shaped("samples", output, frames.channel.shape)
    received = np.array(output, np.complex128, order="C", subok=np.ma.is_masked(output))
    if not np.isfinite(np.ma.filled(received, 0)).all():
        raise ValueError("there is infinity or NaN in its samples; mask those that are lost")
    return replace(frames, received=received)


def _check_truth(new: hj.Frames, old: hj.Frames) -> None:
    if len(new.users) != len(old.users):
        raise ValueError(f"its Frames must keep the link's {len(old.users)} users")
    for theirs, ours in zip(new.users, old.users, strict=True):
        for name, values in vars(ours).items():
            if values is not None:
                shaped(name, getattr(theirs, name), values.shape)


def _magnitudes(frames: hj.Frames) -> NDArray[np.float64]:
    return np.abs([user.channel for user in frames.users])

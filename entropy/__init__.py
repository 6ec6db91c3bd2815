"""Entropy rates of hidden Markov processes, each with a bracket around it.

>>> import entropy
>>> round(entropy.rate(0.05, entropy.bsc(0.2)).value, 13)
0.8598611108117
"""

from entropy._channel.distributions import GaussianMixture
from entropy._channel.fitting import fit_channel
from entropy._channel.named import awgn, bec, bsc, z_channel
from entropy._core.result import InformationRate, Rate
from entropy._quantities.capacity import gilbert_elliott_capacity, isi_information_rate
from entropy._quantities.rate import rate
from entropy._quantities.sweep import Sweep, sweep
from entropy._solvers.grid.methods import LlrCdf, llr_cdf

__all__ = [
    "GaussianMixture",
    "InformationRate",
    "LlrCdf",
    "Rate",
    "Sweep",
    "awgn",
    "bec",
    "bsc",
    "fit_channel",
    "gilbert_elliott_capacity",
    "isi_information_rate",
    "llr_cdf",
    "rate",
    "sweep",
    "z_channel",
]

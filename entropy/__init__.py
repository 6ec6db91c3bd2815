"""Entropy rates of hidden Markov processes, each with a bracket around it.

>>> import entropy
>>> round(entropy.rate(0.05, entropy.bsc(0.2)).value, 13)
0.8598611108117
"""

from ._capacity import gilbert_elliott_capacity, isi_information_rate
from ._channels import awgn, bec, bsc, z_channel
from ._distributions import GaussianMixture
from ._fitting import fit_channel
from ._grid_methods import LlrCdf, llr_cdf
from ._rate import rate
from ._result import InformationRate, Rate
from ._sweep import Sweep, sweep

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

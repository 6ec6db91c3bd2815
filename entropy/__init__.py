"""Entropy and information rates of hidden Markov processes, each with a bracket around it.

>>> import entropy
>>> round(entropy.rate(0.05, entropy.bsc(0.2)).value, 13)
0.8598611108117
"""

from entropy._channel.distributions import GaussianMixture
from entropy._channel.finite_state import (
    FiniteStateChannel,
    gilbert_elliott_channel,
    isi_channel,
    ising_channel,
    trapdoor_channel,
)
from entropy._channel.fitting import fit_channel
from entropy._channel.named import awgn, bec, bsc, z_channel
from entropy._core.result import (
    BestInput,
    DecisionErrors,
    ErrorProbability,
    Estimate,
    InformationRate,
    Rate,
)
from entropy._model.inputs import RunLength, run_length
from entropy._quantities.best_input import best_markov_input
from entropy._quantities.decision_errors import decision_errors
from entropy._quantities.information_rate import (
    gilbert_elliott_capacity,
    information_rate,
    isi_information_rate,
)
from entropy._quantities.rate import rate
from entropy._quantities.relative_rate import relative_rate
from entropy._quantities.sweep import Sweep, sweep
from entropy._solvers.grid.methods import LlrCdf, llr_cdf

__all__ = [
    "BestInput",
    "DecisionErrors",
    "ErrorProbability",
    "Estimate",
    "FiniteStateChannel",
    "GaussianMixture",
    "InformationRate",
    "LlrCdf",
    "Rate",
    "RunLength",
    "Sweep",
    "awgn",
    "bec",
    "best_markov_input",
    "bsc",
    "decision_errors",
    "fit_channel",
    "gilbert_elliott_capacity",
    "gilbert_elliott_channel",
    "information_rate",
    "isi_channel",
    "isi_information_rate",
    "ising_channel",
    "llr_cdf",
    "rate",
    "relative_rate",
    "run_length",
    "sweep",
    "trapdoor_channel",
    "z_channel",
]

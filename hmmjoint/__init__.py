"""Joint detection and channel tracking for two users on Gauss-Markov fading."""

from hmmjoint import bounds
from hmmjoint._bp import BeliefPropagation
from hmmjoint._coding.ldpc import LDPC, Decoded
from hmmjoint._coding.turbo import TurboDecoded, TurboReceiver
from hmmjoint._constellation import BPSK, PSK8, QAM16, QPSK, Constellation
from hmmjoint._exact import ExactReceiver
from hmmjoint._fading import Jakes
from hmmjoint._fit import Fit, fit_link
from hmmjoint._linear import LinearReceiver
from hmmjoint._link import Link, User
from hmmjoint._posterior import Posterior
from hmmjoint._rate import InformationRate, information_density, information_rate
from hmmjoint._recording.load import load_recording
from hmmjoint._simulate import Frames, simulate

__all__ = [
    "BPSK",
    "LDPC",
    "PSK8",
    "QAM16",
    "QPSK",
    "BeliefPropagation",
    "Constellation",
    "Decoded",
    "ExactReceiver",
    "Fit",
    "Frames",
    "InformationRate",
    "Jakes",
    "LinearReceiver",
    "Link",
    "Posterior",
    "TurboDecoded",
    "TurboReceiver",
    "User",
    "bounds",
    "fit_link",
    "information_density",
    "information_rate",
    "load_recording",
    "simulate",
]

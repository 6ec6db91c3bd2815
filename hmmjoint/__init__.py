"""Joint detection and channel tracking for two users on Gauss-Markov fading."""

from hmmjoint import bounds
from hmmjoint._coding.ldpc import LDPC, Decoded
from hmmjoint._coding.turbo import TurboDecoded, TurboReceiver
from hmmjoint._learning.fit import Fit, fit_link
from hmmjoint._learning.rate import InformationRate, information_density, information_rate
from hmmjoint._model.constellation import BPSK, PSK8, QAM16, QPSK, Constellation
from hmmjoint._model.fading import Jakes
from hmmjoint._model.link import Link, User
from hmmjoint._model.posterior import Posterior
from hmmjoint._model.simulator import Frames, simulate
from hmmjoint._receivers.bp import BeliefPropagation
from hmmjoint._receivers.exact import ExactReceiver
from hmmjoint._receivers.linear import LinearReceiver
from hmmjoint._recording.load import load_recording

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

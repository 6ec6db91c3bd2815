"""Joint detection and channel tracking for up to four users on fading channels."""

from hmmjoint import bounds
from hmmjoint._coding.ldpc import LDPC, Decoded
from hmmjoint._coding.turbo import TurboDecoded, TurboReceiver
from hmmjoint._learning.check import check
from hmmjoint._learning.fit import Fit, fit_link
from hmmjoint._learning.rate import InformationRate, information_density, information_rate
from hmmjoint._model.constellation import BPSK, GAUSSIAN, PSK8, QAM16, QAM64, QPSK, Constellation
from hmmjoint._model.fading import Autoregressive, Fading, GaussMarkov, Jakes, Rician
from hmmjoint._model.frames import Frames, UserFrames
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior, UserPosterior
from hmmjoint._model.simulator import simulate
from hmmjoint._model.user import SILENT, User
from hmmjoint._receivers.bp import BeliefPropagation
from hmmjoint._receivers.exact import ExactReceiver
from hmmjoint._receivers.irc import IRCReceiver
from hmmjoint._receivers.linear import LinearReceiver
from hmmjoint._recording.detection import Detection, detect
from hmmjoint._recording.load import load_recording

__all__ = [
    "BPSK",
    "GAUSSIAN",
    "LDPC",
    "PSK8",
    "QAM16",
    "QAM64",
    "QPSK",
    "SILENT",
    "Autoregressive",
    "BeliefPropagation",
    "Constellation",
    "Decoded",
    "Detection",
    "ExactReceiver",
    "Fading",
    "Fit",
    "Frames",
    "GaussMarkov",
    "IRCReceiver",
    "InformationRate",
    "Jakes",
    "LinearReceiver",
    "Link",
    "Posterior",
    "Rician",
    "TurboDecoded",
    "TurboReceiver",
    "User",
    "UserFrames",
    "UserPosterior",
    "bounds",
    "check",
    "detect",
    "fit_link",
    "information_density",
    "information_rate",
    "load_recording",
    "simulate",
]

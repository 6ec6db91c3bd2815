"""Joint detection and channel tracking for two users on Gauss-Markov fading."""

from hmmjoint._coding.ldpc import LDPC, Decoded
from hmmjoint._coding.turbo import TurboDecoded, TurboReceiver
from hmmjoint._constellation import BPSK, PSK8, QAM16, QPSK, Constellation
from hmmjoint._fading import Jakes
from hmmjoint._link import Link, User
from hmmjoint._posterior import Posterior
from hmmjoint._recording.load import load_recording
from hmmjoint._simulate import Frames, simulate

__all__ = [
    "BPSK",
    "LDPC",
    "PSK8",
    "QAM16",
    "QPSK",
    "Constellation",
    "Decoded",
    "Frames",
    "Jakes",
    "Link",
    "Posterior",
    "TurboDecoded",
    "TurboReceiver",
    "User",
    "load_recording",
    "simulate",
]

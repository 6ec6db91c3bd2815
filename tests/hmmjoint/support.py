"""The standard link, and measures that several test files use."""

import dataclasses

import numpy as np
from scipy.special import expit

import hmmjoint as hj

STANDARD = hj.Link.from_db(snr_db=20, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
GENERAL = hj.Link(
    users=[
        hj.User(
            fading=hj.Rician(3, hj.Jakes(0.02)),
            frequency_offset=0.01,
            constellation=hj.QPSK,
            pilots=(1, hj.SILENT, 0, 0),
        ),
        hj.User(fading=hj.Autoregressive([1.2 + 0.1j, -0.5]), pilots=(hj.SILENT, 1j, 0, 0)),
        hj.User(power=0.1, fading=hj.Jakes(0.02), constellation=hj.GAUSSIAN),
    ],
    noise_variance=0.05,
    antennas=2,
)


def errors(posterior, frames):
    return np.count_nonzero(posterior.bits != frames.bits)


def predicted_errors(posterior):
    return expit(-abs(posterior.llr)).sum()


def log_loss(posterior, frames):
    return np.logaddexp(0, -posterior.llr * (1 - 2 * frames.bits)).mean() / np.log(2)


def arrays(posterior):
    return {k: v for k, v in dataclasses.asdict(posterior).items() if isinstance(v, np.ndarray)}


def assert_same(first, second, frames=slice(None)):
    """`first` equals those frames of `second`, to the last bit."""
    for name, array in arrays(second).items():
        np.testing.assert_array_equal(getattr(first, name), array[frames], err_msg=name)


def scaled(link, amplitude):
    desired, interferer = (dataclasses.replace(u, power=u.power * amplitude**2) for u in link.users)
    noise = link.noise_variance * amplitude**2
    return dataclasses.replace(link, desired=desired, interferer=interferer, noise_variance=noise)

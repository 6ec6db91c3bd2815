from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import GENERAL

DISCRETE = replace(
    GENERAL, users=[*GENERAL.users[:2], replace(GENERAL.users[2], constellation=hj.BPSK)]
)


@pytest.mark.parametrize("with_priors", [False, True])
def test_three_users_match_the_oracle(with_priors):
    rng = np.random.default_rng(1)
    frames = hj.simulate(DISCRETE, 2, 4, rng)
    priors = [rng.normal(0, 2, u.bits.shape) if with_priors else None for u in frames.users]
    y = np.ma.array(frames.received)
    y[1, 2] = np.ma.masked
    got = hj.ExactReceiver()(y, DISCRETE, priors=priors)
    own = [None if prior is None else prior[1] for prior in priors]
    expected = oracle.posterior(y.data[1], DISCRETE, present=np.arange(4) != 2, priors=own)
    for name in ("channel_variance", "interference", "log_likelihood"):
        np.testing.assert_allclose(getattr(got, name)[1], getattr(expected, name), atol=1e-9)
    for k in range(2 + with_priors):
        np.testing.assert_allclose(got.users[k].llr[1], expected.users[k].llr, atol=1e-9)
        np.testing.assert_allclose(got.users[k].channel[1], expected.users[k].channel, atol=1e-9)
    assert (got.users[2].llr is None) == (got.users[2].channel is None) != with_priors


@pytest.mark.parametrize(
    ("link", "priors", "cause"),
    [
        (GENERAL, {}, "can't enumerate .* GAUSSIAN"),
        (GENERAL, {"priors": [None, None, np.zeros(0)]}, r"priors\[2\] .* no bits"),
        (DISCRETE, {"priors": [None]}, "each of 3 users"),
        (DISCRETE, {"priors": [None, np.zeros(3), None]}, r"priors\[1\] must have shape"),
        (DISCRETE, {"priors": [np.zeros(4), None, None], "prior_llr": np.zeros(4)}, "not both"),
    ],
)
def test_bad_calls_name_the_cause(link, priors, cause):
    with pytest.raises(ValueError, match=cause):
        hj.ExactReceiver()(hj.simulate(link, 1, 4, rng=2).received[0], link, **priors)

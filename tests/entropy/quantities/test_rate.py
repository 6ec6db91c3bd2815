import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import entropy

BSC = entropy.bsc(0.2)


@pytest.mark.parametrize(
    ("source", "channel", "options", "message"),
    [
        (0, BSC, {}, r"no single stationary law.*\[0\], \[1\]"),
        (-0.1, BSC, {}, "flip probability"),
        (np.nan, BSC, {}, "flip probability"),
        ("0.1", BSC, {}, "source must be"),
        (True, BSC, {}, "source must be"),
        ([0.5, 0.5], BSC, {}, "source must be a matrix"),
        ([[1], [0.5, 0.5]], BSC, {}, "rectangular"),
        ([[0.5, 0.5, 0]] * 2, BSC, {}, "square"),
        ([[0.9, 0.2], [0.5, 0.5]], BSC, {}, "source: row 0 sums to 1.1"),
        (np.eye(2) + 0j, BSC, {}, "complex"),
        (0.1, [[1, 0], [1.5, -0.5]], {}, "channel: row 1 has a negative"),
        (0.1, [[1, 0], [np.nan, 1]], {}, "channel: row 1 sums to nan"),
        (0.1, np.eye(3), {}, "3 rows but source has 2"),
        (0.1, 0.2, {}, "channel must be"),
        (0.1, stats.norm(), {}, "channel must be"),
        (0.1, [stats.norm(), [1, 0]], {}, "mixes"),
        (0.1, [stats.norm(), stats.poisson(1)], {}, "discrete and continuous"),
        (0.1, [stats.norm(), stats.norm(0, -1)], {}, "invalid parameters"),
        (0.1, [stats.norm(), stats.norm([0, 1])], {}, "array parameters"),
        (0.1, [stats.norm(), stats.gamma], {}, "freeze gamma"),
        (0.1, [stats.multivariate_normal([0, 0])] * 2, {}, "univariate"),
        (0.1, [stats.norm(), stats.gamma(0.001)], {}, "channel"),
        (0.1, np.full((2, 2**15), 2.0**-15), {}, "too many"),
        (0.1, BSC, {"tolerance": 0}, "tolerance"),
        (0.1, BSC, {"method": "exact"}, "method"),
        (0.1, BSC, {"samples": 800}, "samples"),
        (0.1, BSC, {"rng": -1}, "rng"),
        (0.1, BSC, {"effort": np.inf}, "effort"),
    ],
)
def test_bad_input_is_named(source, channel, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.rate(source, channel, **options)


def test_stands_alone():
    script = (
        "import sys, entropy; entropy.rate(0.05, entropy.awgn(0));"
        "print({'hmmjoint', 'numba', 'matplotlib', 'sklearn', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"

import math

import numpy as np
import pytest

from sims._talk import graphs, reliability


def test_the_reliability_curve_tells_honest_llrs_from_inflated_ones():
    honest = np.random.default_rng(1).normal(4, math.sqrt(8), (2000, 150))
    predicted, observed, (low, high) = reliability.curve(honest)
    assert observed[:6] == pytest.approx(predicted[:6], rel=0.2)
    assert ((low <= observed) & (observed <= high)).all()
    predicted, _, (low, _) = reliability.curve(2 * honest)
    assert (low[1:] > predicted[1:]).all()


@pytest.mark.parametrize("draw", [graphs.factor_graph, graphs.hidden_markov_model])
def test_the_graphical_models_show_every_variable(draw):
    labels = {text.get_text() for text in draw().axes[0].texts}
    assert {"$X_{i}$", r"$X^{\prime}_{i}$", "$Y_{i+1}$"} <= labels

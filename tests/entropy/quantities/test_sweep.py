import numpy as np
import pytest

import entropy

SOURCES, CHANNELS = [0, 0.1, 0.3], [entropy.bsc(0.1), entropy.z_channel(0.2)]


def test_sweep_marks_cells_without_an_answer(capsys):
    channels = [entropy.bsc(0.2), entropy.awgn(0), entropy.bec(0.3)]
    grid = entropy.sweep(np.array([0, 0.05]), channels, unit="nats", progress=True)
    assert np.isnan(grid.value[0]).all()
    assert all("stationary" in reason for reason in grid.reason[0])
    assert grid.converged.tolist() == [[False] * 3, [True] * 3]
    assert grid.differential[1].tolist() == [False, True, False]
    assert grid.upper[1].tolist() == [entropy.rate(0.05, c, unit="nats").upper for c in channels]
    assert "100%" in capsys.readouterr().err
    assert entropy.sweep([], channels).value.shape == (0, 3)
    with pytest.raises(ValueError, match="unit"):
        entropy.sweep([0.1], channels, unit="bans")


def test_information_rates():
    grid = entropy.sweep(SOURCES, CHANNELS, quantity=entropy.information_rate, unit="nats")
    assert grid.value[1, 1] == entropy.information_rate(CHANNELS[1], 0.1, unit="nats")
    assert np.isnan(grid.value[0]).all()


def test_decision_errors():
    grids = entropy.sweep(SOURCES, CHANNELS, quantity=entropy.decision_errors, tolerance=1e-3)
    expected = entropy.decision_errors(0.3, CHANNELS[0], tolerance=1e-3)
    assert tuple(grid.value[2, 0] for grid in grids) == expected
    assert "stationary" in grids.smoothing.reason[0, 0]


def test_orders_and_pairs_of_models():
    best = entropy.sweep([0], CHANNELS, quantity=entropy.best_markov_input)
    assert best.results[0, 0].source == pytest.approx(np.full((1, 2), 0.5))
    divergences = entropy.sweep([0.1, 1], [0.1, 1], quantity=entropy.relative_rate)
    assert divergences.value == pytest.approx(np.array([[0, np.inf], [np.log2(10), 0]]))


def test_a_wrong_keyword_stops_the_sweep():
    with pytest.raises(TypeError, match="digits"):
        entropy.sweep(SOURCES, CHANNELS, quantity=entropy.information_rate, digits=3)

"""What is averaged over beliefs: g, and the terms from which its control variate v is made."""

from dataclasses import dataclass

import numpy as np

from entropy._core.checks import Array
from entropy._core.information import TINY, Bracket, entropy, x_log_x
from entropy._model.trellis import Step, Trellis
from entropy._solvers.sampling.paths import Walk


@dataclass(frozen=True)
class Information:
    """g = I(state; next output), whose average is the entropy rate less `Trellis.floor`."""

    trellis: Trellis

    @property
    def models(self) -> tuple[Trellis, ...]:
        return (self.trellis,)

    def step(self, beliefs: Array) -> Step:
        return self.trellis.step(beliefs)

    def terms(self, beliefs: Array, futures: Array) -> Array:
        """(p . a) log(p . a) for each belief p and each column a of `futures`."""
        overlap = beliefs @ futures
        overlap *= np.log(overlap)
        return overlap

    def per_symbol(self, log_likelihoods: Array, steps: int) -> Array:
        """An estimate of the average of g from each path's log-likelihood."""
        return -log_likelihoods[0] / steps - self.trellis.floor

    def corrections(self, walk: Walk) -> Array:
        """Terms of mean 0 that may cancel the noise of `per_symbol`, one value per path.

        Each is the log-likelihood under a simpler model, whose mean is known.
        """
        model, (states, branches, outputs, _) = self.trellis, walk
        marginal = model.stationary @ model.predictions
        memoryless = _mean_log(marginal[outputs]) + entropy(marginal)
        given_state = _mean_log(model.predictions[states[:-1], outputs]) + model.floor
        noise = _mean_log(model.emit[branches, outputs]) + model.noise_entropy
        path = _mean_log(model.leave[states[:-1], branches]) + model.path_entropy
        return np.array([memoryless, given_state, noise, path])

    def start_bias(self, effect: float, steps: float) -> Bracket:
        """What to add for filters that began ignorant, given its `effect` on the first step.

        Ignorance only raises the estimate, less at each step, and in all by at most H(state).
        """
        return Bracket(0, -min(effect, float(entropy(self.trellis.stationary)) / steps), 0)

    @property
    def worst_penalty(self) -> float:
        """What a rare output can cost, beyond the logarithm of its rarity."""
        return 0.0


@dataclass(frozen=True)
class Divergence:
    """g = D(one filter's prediction || the other's). A belief is the two filters' side by side."""

    trellis: Trellis  # which emits the outputs
    other: Trellis

    @property
    def models(self) -> tuple[Trellis, ...]:
        return self.trellis, self.other

    def step(self, beliefs: Array) -> Step:
        cut = self.trellis.states
        p, q = self.trellis.step(beliefs[:, :cut]), self.other.step(beliefs[:, cut:])
        g = x_log_x(p.probabilities) - p.probabilities * np.log(q.probabilities)
        successors = np.concatenate([p.successors, q.successors], axis=-1)
        return Step(g.sum(axis=1), p.probabilities, successors)

    def terms(self, beliefs: Array, futures: Array) -> Array:
        """(p . a) log(p . a / q . b), where a and b are the two models' views of one future."""
        cut = self.trellis.states
        first, second = beliefs[..., :cut] @ futures[:cut], beliefs[..., cut:] @ futures[cut:]
        return first * np.log(first / second)

    def per_symbol(self, log_likelihoods: Array, steps: int) -> Array:
        return (log_likelihoods[0] - log_likelihoods[1]) / steps

    def corrections(self, walk: Walk) -> Array:
        return np.empty((0, len(walk.weights)))

    def start_bias(self, effect: float, steps: float) -> Bracket:
        return Bracket.around(0, 2 * effect)

    @property
    def worst_penalty(self) -> float:
        ratios = self.other.predictions / (self.trellis.stationary @ self.trellis.predictions)
        return float(-np.log(ratios[ratios > 0].min()))


Integrand = Information | Divergence


def belief_size(integrand: Integrand) -> int:
    """The states of all its models."""
    return sum(model.states for model in integrand.models)


def _mean_log(probabilities: Array) -> Array:
    return np.log(probabilities + TINY).mean(axis=0)

"""Our default receiver beside dynamax's particle filter and filterpy's IMM, on one core (Linux).

    python3 -m venv .venv-peers
    .venv-peers/bin/pip install -r benchmarks/peers-requirements.txt
    .venv-peers/bin/python benchmarks/peers.py

Both peers see the standard link as a switching linear system and are told its true parameters.
The mode is the pair of symbols (x, x'). The state is h and h', with the real and imaginary part of
each antenna as separate entries. Neither has a smoother for this, so each filters forwards and
backwards and the two LLRs are added. Compilation is left out of every time.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import hmmjoint as hj

LINK = hj.Link.from_db(snr_db=20, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
N_SYMBOLS = 200
MODES = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
SENDS_PLUS = MODES[:, 0] > 0
BATCH = 20  # frames in one call of dynamax; larger batches ran no faster
LEAST_TIMED_SECONDS = 2.0

Filter = Callable[[NDArray, NDArray], NDArray]
"""(samples[frame, symbol, part], is_pilot[symbol]) -> P(x = +1 and x = -1 | the past and y)."""


class StateSpace(NamedTuple):
    prior: NDArray
    transition: NDArray
    drive: NDArray
    emissions: NDArray  # one matrix for each mode
    noise: NDArray


def state_space(link: hj.Link) -> StateSpace:
    parts = np.eye(2 * link.antennas)
    prior = np.kron(np.diag([user.power / 2 for user in link.users]), parts)
    transition = np.kron(np.diag([user.correlation for user in link.users]), parts)
    return StateSpace(
        prior=prior,
        transition=transition,
        drive=prior - transition @ prior @ transition,
        emissions=np.array([np.kron(mode, parts) for mode in MODES]),
        noise=link.noise_variance / 2 * parts,
    )


def particle_filter(model: StateSpace, particles: int) -> Filter:
    """dynamax's `rbpfilter_optimal`, compiled by jit and batched over frames by vmap.

    Its mode prior can't vary in time, so a pilot enters as one more, nearly noiseless, output:
    x times the input `is_pilot`.
    """
    import jax
    import jax.numpy as jnp
    from dynamax.slds import inference as slds

    n_modes, n_outputs, n_states = model.emissions.shape
    pilot_weights = np.zeros((n_modes, n_outputs + 1, 1))
    pilot_weights[:, -1, 0] = MODES[:, 0]
    uniform = jnp.full((n_modes, n_modes), 1 / n_modes)
    system = slds.LGParamsSLDS(
        initial_mean=jnp.zeros(n_states),
        initial_cov=jnp.array(model.prior),
        dynamics_weights=jnp.array(model.transition),
        dynamics_cov=jnp.array(model.drive),
        dynamics_bias=None,
        dynamics_input_weights=None,
        emission_weights=jnp.array(np.pad(model.emissions, ((0, 0), (0, 1), (0, 0)))),
        emission_cov=jnp.diag(jnp.append(model.noise.diagonal(), 0.01)),
        emission_bias=None,
        emission_input_weights=jnp.array(pilot_weights),
    )
    params = slds.ParamsSLDS(slds.DiscreteParamsSLDS(uniform[0], uniform, uniform), system)
    params = params.initialize(n_modes, n_states, n_outputs + 1)

    @jax.jit
    @partial(jax.vmap, in_axes=(0, 0, None))
    def beliefs(samples: jax.Array, key: jax.Array, inputs: jax.Array) -> jax.Array:
        out = slds.rbpfilter_optimal(particles, params, jnp.hstack([samples, inputs]), key, inputs)
        is_plus = jnp.array(SENDS_PLUS)[out["states"]]
        return jnp.stack([(out["weights"] * side).sum(axis=-1) for side in (is_plus, ~is_plus)], -1)

    def run(samples: NDArray, is_pilot: NDArray) -> NDArray:
        batches = np.resize(samples, (-(-len(samples) // BATCH), BATCH, *samples.shape[1:]))
        keys = jax.random.split(jax.random.PRNGKey(0), batches.shape[:2])
        inputs = is_pilot[:, None].astype(float)
        parts = [beliefs(*batch, inputs) for batch in zip(batches, keys, strict=True)]
        return np.concatenate(parts, dtype=float)[: len(samples)]

    return run


def imm_filter(model: StateSpace) -> Filter:
    """filterpy's `IMMEstimator` over a Kalman filter for each mode."""
    from filterpy.kalman import IMMEstimator, KalmanFilter

    def kalman(emission: NDArray) -> KalmanFilter:
        f = KalmanFilter(dim_x=emission.shape[1], dim_z=emission.shape[0])
        f.P, f.F, f.Q = model.prior.copy(), model.transition, model.drive
        f.H, f.R = emission, model.noise
        return f

    def beliefs(frame: NDArray, is_pilot: NDArray) -> list[tuple[float, float]]:
        uniform = np.full((len(MODES), len(MODES)), 1 / len(MODES))
        imm = IMMEstimator([kalman(emission) for emission in model.emissions], uniform[0], uniform)
        history = []
        for sample, pilot in zip(frame, is_pilot, strict=True):
            imm.predict()
            allowed = SENDS_PLUS | (not pilot)
            if not history:  # x' = +1 loses nothing, and h' and -h' would average to 0 without it
                allowed = allowed & (MODES[:, 1] > 0)
            imm.cbar = allowed / allowed.sum()  # the modes' prior for this step
            imm.update(sample)
            history.append((imm.mu[SENDS_PLUS].sum(), imm.mu[~SENDS_PLUS].sum()))
        return history

    return lambda samples, is_pilot: np.array([beliefs(frame, is_pilot) for frame in samples])


def two_passes(run: Filter, received: NDArray, floor: float) -> NDArray:
    """The data bits' LLRs. The reversed pass starts on the last pilot, which fixes its sign."""
    samples, is_pilot = received.view(float), ~LINK.desired.data_mask(N_SYMBOLS)
    backwards = np.s_[is_pilot.nonzero()[0][-1] :: -1]
    log_belief = np.log(run(samples, is_pilot) + floor)
    log_belief[:, backwards] += np.log(run(samples[:, backwards], is_pilot[backwards]) + floor)
    return (log_belief[..., 0] - log_belief[..., 1])[:, ~is_pilot]


class Result(NamedTuple):
    errors: NDArray  # in each frame
    rate: float  # symbols a second


def measure(detect: Callable[[NDArray], NDArray], frames: hj.Frames, n_frames: int) -> Result:
    """The best of as many runs as fill two seconds; a compiled receiver must have been warmed."""
    seconds: list[float] = []
    while sum(seconds) < LEAST_TIMED_SECONDS:
        start = time.perf_counter()
        llr = detect(frames.received[:n_frames])
        seconds.append(time.perf_counter() - start)
    errors = ((llr < 0) != frames.bits[:n_frames]).sum(axis=1)
    return Result(errors, n_frames * N_SYMBOLS / min(seconds))


def report(name: str, result: Result, ours: Result) -> None:
    n_frames, errors = len(result.errors), result.errors.sum()
    ber = errors / (n_frames * LINK.desired.bits_in(N_SYMBOLS))
    our_share = ours.errors[:n_frames].sum() / max(errors, 1)
    print(
        f"| {name} | {n_frames} | {errors} | {ber:.2e} | {result.rate:,.0f}"
        f" | {our_share:.2f} | {ours.rate / result.rate:,.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--imm-frames", type=int, default=100, help="filterpy runs on these first")
    parser.add_argument("--particles", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before JAX counts its threads

    frames, model = hj.simulate(LINK, options.frames, N_SYMBOLS, options.seed), state_space(LINK)
    receiver = hj.BeliefPropagation(workers=1)
    receiver(frames.received, LINK)
    ours = measure(lambda received: receiver(received, LINK).llr, frames, options.frames)
    print("| receiver | frames | errors | BER | symbols/s | our errors / its | our speed / its |")
    print("|---" * 7 + "|")
    report(f"hmmjoint {version('hmmjoint')}", ours, ours)

    dynamax = partial(two_passes, particle_filter(model, options.particles), floor=1e-6)
    dynamax(frames.received[:BATCH])
    name = f"dynamax {version('dynamax')}, {options.particles} particles"
    report(name, measure(dynamax, frames, options.frames), ours)

    filterpy = partial(two_passes, imm_filter(model), floor=1e-300)
    n_frames = min(options.imm_frames, options.frames)
    report(f"filterpy {version('filterpy')} IMM", measure(filterpy, frames, n_frames), ours)


if __name__ == "__main__":
    main()

"""What the recursion is given and what it fills in. Arrays are C-contiguous.

An optional array that is not given, or not wanted, is empty.
"""

import itertools
from typing import Any, NamedTuple

Array = Any  # NumPy's to the caller, and a `ports.Array` to the kernel; likewise the numbers
FORWARD, BACKWARD, TURN = 0, 1, 2
"""The ways. A filter turns at the end of a frame, to give the other one a warm start."""
ANY_PHASE = 0
"""In place of a number of rotations, for a Gaussian user that has no pilots."""
NO_MESSAGE = -1


def first_entries(orders: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(itertools.accumulate(orders[:-1], initial=0))


class Shape(NamedTuple):
    """What an instance of the kernel is compiled for. The first three have an entry per user.

    The state on each antenna lists each user's entries in turn. Its prior is CN(0, I), and a user's
    first entry is its channel at unit power: the amplitudes go with the symbols.
    """

    orders: tuple[int, ...]  # how many entries
    rotations: tuple[int, ...]  # how many rotations of its channel one component stands for
    gaussian: tuple[bool, ...]  # whether its symbols are Gaussian
    mixed: bool  # whether any unitary mixture of the `ANY_PHASE` users is as likely as they are
    subspaces: tuple[tuple[int, ...], ...]  # for each, the users whose channels span it
    is_complex: bool  # otherwise real and imaginary parts share a real covariance

    @property
    def owners(self) -> tuple[int, ...]:
        """The user of each entry."""
        return tuple(user for user, order in enumerate(self.orders) for _ in range(order))

    @property
    def channels(self) -> tuple[int, ...]:
        """The entry that is each user's channel."""
        return first_entries(self.orders)

    @property
    def gaussian_users(self) -> tuple[int, ...]:
        return tuple(itertools.compress(itertools.count(), self.gaussian))

    @property
    def marginal(self) -> "Shape":
        """The shape of the channels alone."""
        return self._replace(orders=(1,) * len(self.orders))

    def __str__(self) -> str:
        return f"{len(self.orders)} user(s) with a state of {sum(self.orders)}"


class Pattern(NamedTuple):
    """What one user sends."""

    amplitude: Any  # the root of its power, over `Job.unit`
    points: Array  # the constellation
    log_orbit: Array  # [point]: log(its orbit's size) for one point of each orbit, else -inf
    known: Array  # [t], where no data is sent
    data_before: Array  # [t], up to t = n: how many data symbols come before symbol t
    bits_per_symbol: Any
    first_data: Array  # [way]: where that filter pools its first symbol's rotations, or -1


class Phase(NamedTuple):
    """Until a filter meets a known symbol of user 0, one component stands for all its rotations."""

    rotations: Array
    unknown: Array  # [way]: the first and last t at which that is so of the message


class Sender(NamedTuple):
    """One user's pattern, and the arrays that concern it."""

    pattern: Pattern
    prior_llr: Array  # [frame, bit], optional
    assumed: Array  # [frame, t], optional: symbols that the filters take as certain
    extrinsic_llr: Array  # out: [frame, bit], optional
    channel: Array  # out: [frame, t, antenna], optional


class Dynamics(NamedTuple):
    """s <- A s + CN(0, Q), for each of the three ways."""

    transition: Array  # A: [way, entry, entry]
    innovation: Array  # Q, likewise
    metric: Array  # [entry]: how much a squared error there adds to that of the next few samples


class Budget(NamedTuple):
    """How much of each mixture is kept: what matters, up to three limits.

    With no tolerance nothing is merged, and nothing is left out while there is room for it.
    """

    components: Any  # in a message
    children: Any  # that are updated, of all the pairs of a component and a hypothesis
    pairs: Any  # of a past and a future component, and their children that are updated
    tolerance: Any = 0.0  # the share of a mixture's weight that may be misplaced
    merge_cost: Any = 0.0  # the most that merging one child may cost; see `Merger`
    restart: Any = 0.0  # the weight of the prior in a message
    slip: Any = 0.0  # that of each slip at a pilot
    burst: Any = 0.0  # that of Gaussian users coming on
    merge: Any = True  # or else prune


class Sweep(NamedTuple):
    """One filter's run from `start` to `stop`, or back. `Job.schedule` has a row for each."""

    way: Any
    start: Any
    stop: Any
    source: Any  # the checkpoint that it starts from, or `NO_MESSAGE` for the prior
    target: Any  # the checkpoint that it leaves, or `NO_MESSAGE`
    used: Any  # whether backward messages are stored, and forward ones write outputs
    scored: Any = False  # whether its terms make up the log-likelihood
    warm: Any = False  # whether its filter began from the other's message
    turns: Any = False  # whether it leaves such a message


class Job(NamedTuple):
    """Outputs cover the symbols from `begin` on; those outside only warm the filters up."""

    budget: Budget
    frames: Array  # the numbers of those to run
    senders: tuple[Sender, ...]
    dynamics: Dynamics
    rotations: Array  # [rotation, user]: every combination of the users' own
    phase: Phase
    schedule: Array
    checkpoints: Any  # how many the schedule names
    segment: Any  # the longest sweep that is used
    break_probability: Any  # that all the channels are drawn anew between two symbols
    unit: Any  # the amplitude that counts as 1, which keeps float32 in range
    received: Array  # [frame, t, antenna]
    missing: Array  # [frame, t], optional
    noise: Any  # its variance, over the unit squared
    extra_noise: Array  # [frame, t], optional: noise that assumed symbols add
    backward_assumes: Any  # or else only the forward filter takes the assumed symbols
    smoothing: Any  # or else only the forward filter runs
    begin: Any
    log_likelihood: Array  # out: [frame]
    drift: Array  # out: [frame], with `channel_variance`; see `Consistency`
    log_likelihood_terms: Array  # out: [frame, t], optional
    surprisal: Array  # out: [frame, t], optional: -log P(user 0 sent its assumed symbol)
    channel_variance: Array  # out: [frame, t], optional
    interference: Array  # out: [frame, t, antenna], optional

    @property
    def room(self) -> Any:
        """The most components in a message, with user 0's rotations spelled out."""
        return self.budget.components * self.phase.rotations.shape[0]

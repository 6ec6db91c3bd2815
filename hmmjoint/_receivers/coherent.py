"""Detect each symbol alone, given Gaussian beliefs about the channels that exclude its sample.

With beliefs of means m[k] and covariance V, the sample is, for symbols x,

    y ~ CN(sum of m[k] x[k], (x^T V x* + noise) I + G G^H),

where the columns of G are the known channels of users that send Gaussian symbols.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.memory import dense
from hmmjoint._engine.observation import Observation
from hmmjoint._engine.threads import in_chunks
from hmmjoint._model.user import User
from hmmjoint._receivers.demapping import Bits, Demapper, Slots, bits_of, slots_of
from hmmjoint._receivers.stretches import frames_at_once
from hmmjoint._simd.algebra import Hermitian, factorised, identity, sum_of_products, zero_matrix
from hmmjoint._simd.compiling import traced_kernel
from hmmjoint._simd.control import Variable, fold, loop, select, when
from hmmjoint._simd.elementary import log, log_add
from hmmjoint._simd.lanes import Complex, Lanes, lanes
from hmmjoint._simd.ports import Rows, all_rows
from hmmjoint._simd.tracing import Index

Array = NDArray[Any]
_CERTAIN = np.empty((0,) * 4, complex)


class _Job(NamedTuple):
    received: Any
    missing: Any
    unit: Any  # samples and channels are divided by it
    senders: tuple[Slots, ...]
    means: tuple[Any, ...]
    gaussian: tuple[Any, ...]
    covariance: Any
    noise: Any
    bits: Bits


def extrinsic_llrs(
    seen: Observation,
    users: Sequence[User],
    means: Sequence[Array],
    covariance: Array | None,
    noise: Array,
    workers: int | None,
    gaussian: Sequence[Array] = (),
) -> Array:
    """The LLRs of `users[0]`, whose prior is `seen`'s first, with the others' symbols summed out.

    `covariance` is (frames, symbols, users, users), and `noise` has a variance for each symbol.
    """
    n_frames, n_symbols = seen.missing.shape
    senders = tuple(slots_of(user, n_symbols) for user in users)
    llr, prior = np.empty((n_frames, users[0].bits_in(n_symbols))), seen.priors[0]

    def detect(frames: slice) -> None:
        job = _Job(
            dense(seen.received[frames], complex),
            dense(seen.missing[frames], bool),
            math.sqrt(noise.max()),
            senders,
            tuple(dense(mean[frames], complex) for mean in means),
            tuple(dense(channel[frames], complex) for channel in gaussian),
            _CERTAIN if covariance is None else dense(covariance[frames], complex),
            noise,
            bits_of(users[0], None if prior is None else prior[frames], llr[frames]),
        )
        _detect(np.float64, None, job)

    in_chunks(detect, n_frames, frames_at_once(seen.received.shape), workers)
    return llr


@traced_kernel
def _detect(_: None, job: _Job) -> Callable[[], None]:
    own, (n_frames, n_symbols) = job.senders[0], job.missing.shape
    demapper = Demapper(own.points, job.bits)

    def detect(rows: Rows, t: Index) -> None:
        products, covariance = _inner_products(job, rows, t), _covariance(job, rows, t)
        lost = rows.flags(job.missing, (t,)) > 0
        for label in loop(demapper.count):
            total = Variable(-math.inf)
            for others in _hypotheses(job.senders[1:], t):
                x = (own.points[label], *others)
                score = _log_density(job, products, covariance, x, t)
                total.value = log_add(total.value, score) if others else score
            demapper.scores[label] = select(lost, 0, total.value)

    def work() -> None:
        for rows in all_rows(n_frames):
            for t in loop(n_symbols):
                with when(own.is_data[t]):
                    detect(rows, t)
                    demapper.write_llrs(rows, own.data_before[t])

    return work


def _hypotheses(senders: Sequence[Slots], t: Index) -> Iterator[tuple[Complex, ...]]:
    """Loop over the symbols that these users may send together."""
    if not senders:
        yield ()
        return
    points, known, is_data, _ = senders[0]
    for label in loop(select(is_data[t], points.shape[0], 1)):
        symbol = select(is_data[t], points[label], known[t])
        for rest in _hypotheses(senders[1:], t):
            yield symbol, *rest


def _inner_products(job: _Job, rows: Rows, t: Index) -> Hermitian:
    """Of y, the means and the columns of G, so that antennas are summed only once."""
    arrays = (job.received, *job.means, *job.gaussian)

    def add(total: Hermitian, antenna: Index) -> Hermitian:
        entries = tuple(rows.read(array, (t, antenna), 1 / job.unit) for array in arrays)
        return total.add_outer(entries, entries)

    return fold(job.received.shape[2], zero_matrix(len(arrays)), add)


def _covariance(job: _Job, rows: Rows, t: Index) -> Hermitian:
    covariance, scale = Variable(zero_matrix(len(job.means))), 1 / (job.unit * job.unit)
    with when(job.covariance.given):
        covariance.value = Hermitian.of(
            len(job.means), lambda i, j: rows.read(job.covariance, (t, i, j), scale)
        )
    return covariance.value


def _log_density(
    job: _Job, products: Hermitian, covariance: Hermitian, x: tuple[Complex, ...], t: Index
) -> Lanes:
    """By Woodbury's identity, in the few dimensions that G spans."""
    white = covariance.form(x, lanes(job.noise[t] / (job.unit * job.unit)))
    weights, columns = (lanes(-1), *x), range(1 + len(x), len(products))
    energy = products.block(range(len(weights))).form(weights)
    along = tuple(sum_of_products(products.column(j), weights) for j in columns)
    gram = Hermitian.of(len(columns), lambda i, j: products[columns[j], columns[i]])
    factors = factorised(gram.add_scaled(identity(len(columns)), white))
    whitened = factors.forward(along)
    misfit = (energy - factors.inner(whitened, whitened).real) / white
    n_white = lanes(job.received.shape[2]) - len(columns)
    return -misfit - n_white * log(white) - (factors.log_determinant if columns else 0)

"""The order in which a search tries changes to a link.

Each new kind of link compiles a kernel, and large ones are slow. So some are tried only where a
moment of the samples points to them.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from hmmjoint._engine.observation import Samples
from hmmjoint._learning import candidates, moments
from hmmjoint._learning.excerpt import Excerpt, Smoothed
from hmmjoint._learning.parameters import USERS, is_lossy, with_user
from hmmjoint._learning.search import NOISE, USERS_AND_NOISE, Search
from hmmjoint._model.constellation import BPSK, GAUSSIAN, PSK8, QAM16, QAM64, QPSK, Constellation
from hmmjoint._model.fading import Jakes, Rician, scatter_of
from hmmjoint._model.link import Link
from hmmjoint._model.simulator import simulate
from hmmjoint._model.user import User

_log = logging.getLogger("hmmjoint")

_FINAL_STEPS = 6
_ROUNDS, _ANOTHER_ROUND = 3, 0.1  # the latter in nats a symbol
_FAST, _FAINT_NOISE_DB = 0.022, 15  # beyond both, a state of order 2 takes some noise for fading
_LIKE_GAUSSIAN = 1.7  # a kurtosis
_LEAST_K_DB = 1.0
_UNLIKE_ITS_OWN, _MORE_VARIED = 0.01, 1.04
_MOST_BROKEN = 0.025  # more breaks than this only make up for a link that doesn't fit
_JUST_ON = 1e-12  # a frequency offset: enough to be a parameter
_FAR = 0.25  # nats a symbol
_PLAINLY, _LEAST_MARGIN = 0.02, 20.0  # nats a symbol, and nats


def begin(excerpt: Excerpt, like: Link, held: frozenset[str]) -> Search:
    """Choose the first interferer and each user's law: enough to tell where the link is idle."""
    _log.info("choosing the interference")
    search = Search(excerpt, like, held)
    may_choose = "interference" not in held and search.is_free(1, "constellation")
    if may_choose and len(like.users) <= 2:
        _choose_first_interferer(search)
    elif like.interferer:
        _try_constellations(search, [like.interferer.constellation])
    if not search.link.dc_offset:  # one that the mean can't show may still be above the noise
        _toggle_dc_offset(search)
    _log.info("choosing the laws of fading")
    if search.is_free(0, "frequency_offset"):  # sparse pilots hardly show it
        search.consider(candidates.centred(search.link, search.smoothed().channel), USERS_AND_NOISE)
    for k in range(len(search.link.users)):
        _choose_order(search, k)
    search.refine()
    if may_choose and search.link.interferer:
        _try_constellations(search, [GAUSSIAN])
        _choose_constellation(search)
    _drop_interferers(search)
    _choose_line_of_sight(search, 0)
    search.first_cost = search.cost(search.best)
    return search


def extend(search: Search) -> None:
    """Try what is costly: a second interferer, and finer laws."""
    if "interference" not in search.held and len(search.link.users) == 2:
        _choose_second_interferer(search)
    if len(search.link.users) == 2:
        _choose_line_of_sight(search, 1)
    for k in range(min(len(search.link.users), 2)):
        _choose_autoregression(search, k)


def finish(search: Search, excerpt: Excerpt) -> None:
    """On this excerpt, settle the numbers and whether the small terms are there."""
    _log.info("refining the link")
    if _is_fast(search.link) and search.link.snr_db > _FAINT_NOISE_DB:
        excerpt.order = 3
    search.move_to(excerpt)
    search.measure_interference()
    search.refine(_FINAL_STEPS)
    for k, user in enumerate(search.link.users):
        if search.is_free(k, "frequency_offset") and user.constellation is not GAUSSIAN:
            toggled = with_user(
                search.link, k, frequency_offset=0 if user.frequency_offset else _JUST_ON
            )
            search.consider([toggled], [f"{USERS[k]}_frequency_offset"])
    _toggle_dc_offset(search)
    if "antenna_gains" not in search.held:
        gains = () if search.link.antenna_gains else (1,) * search.link.antennas
        search.consider([replace(search.link, antenna_gains=gains)], ["antenna_gains"])
    unbroken = replace(search.link, break_probability=0)
    if search.link.break_probability > _MOST_BROKEN and "break_probability" not in search.held:
        search.best = search.fitted([unbroken])
    else:
        search.consider([unbroken], ())


def likelier_constellation(search: Search) -> Constellation | None:
    """A built-in one that fits the desired user's data plainly better than its own."""
    excerpt, own = search.excerpt, search.like.desired.constellation
    margin = max(_PLAINLY * excerpt.size, _LEAST_MARGIN)
    others = [c for c in (BPSK, QPSK, PSK8, QAM16, QAM64) if c != own]
    smaller = [c for c in others if len(c.points) < len(own.points)]
    # The pilots' own link owes nothing to the constellation, but takes interference for noise.
    gains = dict.fromkeys(others, 0.0)
    neutral = search.alone if search.pilots_power else search.link
    for link, rivals in ((neutral, others), (search.link, smaller)):
        base = excerpt.terms(link).sum()
        for rival in rivals:
            gain = excerpt.terms(candidates.recast(link, rival)).sum() - base
            gains[rival] = max(gains[rival], float(gain))
    least = max(margin, max(gains.values()) / 2)
    for rival in (c for c in others if gains[c] > least):
        other = begin(excerpt, candidates.recast(search.like, rival), search.held)
        if rival not in smaller and other.first_cost > search.first_cost + _FAR * excerpt.size:
            return None  # yet more points would only cost more
        extend(other)
        search.keep(search.fitted([candidates.recast(other.link, own)]))  # it may be a better start
        if other.cost(other.best) + margin < search.cost(search.best):
            return likelier_constellation(other) or rival
    return None


def _is_fast(link: Link) -> bool:
    laws = [scatter_of(user.fading) for user in link.users]
    return any(isinstance(law, Jakes) and law.doppler > _FAST for law in laws)


def _toggle_dc_offset(search: Search) -> None:
    if "dc_offset" not in search.held:
        offsets = () if search.link.dc_offset else (0,) * search.link.antennas
        search.consider([replace(search.link, dc_offset=offsets)], ["dc_offset"])


def _choose_first_interferer(search: Search) -> None:
    """A Gaussian one needs no frequency offset, and so shows the way to the others."""
    unknown = User(fading=candidates.UNKNOWN_FADING, constellation=GAUSSIAN)
    starts = list(candidates.with_interferers(search.alone, unknown))
    if search.link.interferer:
        starts.append(candidates.modulated(search.link, 1, GAUSSIAN, 0))
    gaussian = search.fitted(starts)
    search.keep(gaussian)
    _choose_constellation(search, [*starts[1:3], gaussian.link])


def _choose_constellation(search: Search, bases: Sequence[Link] = ()) -> None:
    _try_constellations(search, [BPSK, QPSK], bases)
    for larger, incumbents in (([PSK8, QAM16], (QPSK, GAUSSIAN)), ([QAM64], (GAUSSIAN,))):
        link = search.link
        if link.interferer is None or link.interferer.constellation not in incumbents:
            return
        # Noise blurs points that are close together into a Gaussian.
        if link.antennas * link.interferer.power < len(larger[0].points) / 4 * link.noise_variance:
            return
        if _kurtosis(search.smoothed()) > _LIKE_GAUSSIAN:
            return
        is_coarse = link.interferer.constellation is not GAUSSIAN
        _try_constellations(search, larger, [candidates.less_noisy(link)] * is_coarse)


def _try_constellations(
    search: Search, constellations: Sequence[Constellation], bases: Sequence[Link] = ()
) -> None:
    """Give them to user 1 of the best link and of the `bases`, each with its likeliest offset."""
    signal, links = search.smoothed().others, list[Link]()
    for constellation in constellations:
        offsets = moments.blind_offsets(signal, constellation.rotations, 1)
        links += candidates.remodulated([search.link, *bases], 1, constellation, offsets)
    if not bases and search.link.users[1].constellation in constellations:
        search.consider(links, USERS_AND_NOISE, behind=0)  # the numbers were fitted for it already
    else:
        search.consider(links, USERS_AND_NOISE)


def _choose_order(search: Search, k: int) -> None:
    if search.is_free(k, "fading"):
        starts = [*candidates.of_other_order(search.link, k), *candidates.faster(search.link, k)]
        search.consider(starts, (USERS[k], NOISE))


def _choose_autoregression(search: Search, k: int) -> None:
    """Where the filter loses likelihood, a free law would only make up for that."""
    if search.is_free(k, "fading") and not is_lossy(search.link):
        starts = list(candidates.of_second_order(search.link, k))
        if k == 0:
            starts += candidates.like_the_channel(search.link, search.smoothed().channel)
        search.consider(starts, (USERS[k], NOISE))


def _drop_interferers(search: Search) -> None:
    while (k := len(search.link.users) - 1) and "interference" not in search.held:
        is_free = all(search.is_free(k, key) for key in ("power", "sir_db", "constellation"))
        fewer = candidates.without_last_user(search.link)
        if not (is_free and search.consider(fewer, USERS_AND_NOISE)):
            return


def _excess(search: Search, moment: Callable[[Smoothed], float]) -> float:
    """A moment of the samples, over that of samples drawn from the link itself."""
    seen, link = search.excerpt.seen, search.excerpt.aligned(search.link)
    drawn = simulate(link, len(seen.missing), seen.n_symbols, rng=0).received
    expected = moment(Excerpt(replace(seen, received=drawn), search.excerpt.workers).smoothed(link))
    return moment(search.smoothed()) / expected if expected else 1.0


def _persistence(smoothed: Smoothed) -> float:
    """A user that the link lacks raises it, or lowers it if the others fade fast."""
    return moments.persistence(smoothed.residual)


def _kurtosis(smoothed: Smoothed) -> float:
    """An interferer whose symbols vary in power raises it."""
    return moments.symbol_kurtosis(smoothed.others)


def _choose_second_interferer(search: Search) -> None:
    """On one antenna, on fast fading or as a large constellation, two users may pass for one."""
    link = search.link
    may_hide = link.antennas == 1 or _is_fast(link) or is_lossy(link)
    if not (may_hide or abs(_excess(search, _persistence) - 1) > _UNLIKE_ITS_OWN):
        return
    _log.info("trying a second interferer")
    residual = search.smoothed().residual
    if three := search.branch(candidates.with_third_user(link, search.is_free(1, "constellation"))):
        _choose_two_constellations(three, residual)
        if search.consider([three.link], USERS_AND_NOISE):
            _settle_three_users(search, residual)


def _settle_three_users(search: Search, residual: Samples) -> None:
    """Each user that is put right clears the view of the others, so go round while that pays."""
    for _ in range(_ROUNDS):
        search.consider(candidates.evened(search.link), USERS_AND_NOISE, behind=0)
        for k in (2, 1, 0):
            _choose_order(search, k)
        search.refine()
        before = search.best.log_likelihood
        _choose_two_constellations(search, residual)
        if search.best.log_likelihood - before < _ANOTHER_ROUND * search.excerpt.size:
            return


def _choose_two_constellations(search: Search, residual: Samples) -> None:
    """Both interferers bid for each at once, since either may so far have followed the other.

    The weaker one's offset may show only in the `residual` of a link that lacks it.
    """

    def offer(constellation: Constellation, *bases: Link) -> None:
        link, rotations = search.link, constellation.rotations
        offsets = moments.blind_offsets(search.smoothed().others, rotations, 2)
        offsets += moments.blind_offsets(residual, rotations, 1)
        bids: list[Link] = []
        for k in (1, 2):
            if link.users[k].constellation in (QPSK, GAUSSIAN, constellation):  # two fit anything
                bids += candidates.remodulated([link, *bases], k, constellation, offsets)
        search.consider(bids, ())

    if _excess(search, _kurtosis) > _MORE_VARIED:
        offer(GAUSSIAN, candidates.quieter(search.link))
    offer(BPSK)
    offer(QPSK)


def _choose_line_of_sight(search: Search, k: int) -> None:
    """Any further state improves on a short one for Jakes fading, so |h| must be steady too."""
    if not search.is_free(k, "fading"):
        return
    if isinstance(search.link.users[k].fading, Rician):
        search.consider(candidates.without_line_of_sight(search.link, k), (USERS[k], NOISE))
        return
    smoothed = search.smoothed()
    signal = smoothed.others - smoothed.residual if k else smoothed.channel
    if (k_db := moments.rician_k_db(signal)) > _LEAST_K_DB:
        power = float(moments.mean_power(signal).mean())
        owners = (USERS[k], f"{USERS[k]}_frequency_offset", NOISE)
        if search.consider(candidates.with_line_of_sight(search.link, k, k_db, power), owners):
            _choose_order(search, k)

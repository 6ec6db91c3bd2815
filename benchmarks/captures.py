"""`detect` on signals with what radios and the air add, and no link can describe.

    python benchmarks/captures.py [HOW_MANY [FIRST_SEED]]

Each capture has about 10,000 symbols, in the format of a real modem, and one to three of the
`FLAWS`. Its rival knows the main path's channel, and takes the nearest point.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
from recordings import Outcome, judged, log_uniform, run
from scipy import ndimage, signal

import hmmjoint as hj

FRAMES, SYMBOLS = 40, 256
ROLL_OFF, PULSE_REACH = 0.35, 5


def formats(rng):
    """Known symbols and data: of a single carrier, an OFDM carrier and two serial HF modems."""

    def probe(length):
        return [*rng.choice(hj.PSK8.points, length)]

    blocks = [*probe(80), *([0] * 32 + probe(16)) * 3, *[0] * 32]
    return {
        "1 in 4": ([1, 0, 0, 0], [hj.BPSK, hj.QPSK, hj.PSK8], 0.01),
        "1 in 8": ([1, *[0] * 7], [hj.BPSK, hj.QPSK], 0.01),
        "80, then 16 in 48": (blocks, [hj.BPSK, hj.QPSK, hj.PSK8], 0.002),
        "16 in 32": ([*[0] * 16, *probe(16)], [hj.BPSK, hj.QPSK, hj.PSK8], 0.002),
    }


@dataclass
class Capture:
    rng: np.random.Generator
    symbols: np.ndarray  # (frames, symbols)
    channel: np.ndarray  # of the main path
    signal: np.ndarray
    noise: np.ndarray
    doppler: float
    is_stream: bool

    def gaussian(self, shape=None):
        return self.rng.normal(0, 0.5**0.5, (*(shape or self.signal.shape), 2)) @ [1, 1j]

    def fading(self):
        """Watterson's model of HF paths: a Gaussian Doppler spectrum."""
        frames, symbols, antennas = self.signal.shape
        shape = (1, frames * symbols) if self.is_stream else (frames, 8 * symbols)
        spectrum = np.exp(-((np.fft.fftfreq(shape[1]) / self.doppler) ** 2) / 2)[:, None]
        h = np.fft.ifft(self.gaussian((*shape, antennas)) * spectrum, axis=1)
        h = h[:, : frames * symbols // shape[0]].reshape(self.signal.shape)
        return h / np.sqrt(np.mean(abs(h) ** 2))

    def sampled(self, delay):
        """The symbols through a raised-cosine pulse, so many symbols late."""
        total = 0
        for k in range(-PULSE_REACH, PULSE_REACH + 1):
            t = k - delay + 1e-9
            pulse = np.sinc(t) * np.cos(np.pi * ROLL_OFF * t) / (1 - (2 * ROLL_OFF * t) ** 2)
            total = total + pulse * np.roll(self.symbols, k)
        return total[..., None]

    def along_time(self, function, values):
        flat = values.reshape(-1, *values.shape[2:])
        return function(flat).reshape(values.shape)

    def turn(self, phases):
        self.amplify(np.exp(1j * phases).reshape(*self.symbols.shape, 1), noise_too=False)

    def amplify(self, gain, noise_too=True):
        self.channel, self.signal = gain * self.channel, gain * self.signal
        self.noise = self.noise * gain if noise_too else self.noise

    def distort(self, function):
        self.noise = function(self.signal + self.noise) - self.signal

    def stretches(self, share, length):
        """Flags for that share of the symbols, in runs of that mean length."""
        n = self.symbols.size
        lengths = self.rng.geometric([share / (1 - share) / length, 1 / length], (n, 2)).ravel()
        return (np.searchsorted(lengths.cumsum(), np.arange(n)) % 2).reshape(-1, SYMBOLS, 1)


def timing(c):
    delay = np.linspace(*c.rng.uniform(-0.25, 0.25, 2), c.symbols.size).reshape(c.symbols.shape)
    c.signal = c.signal + c.channel * (c.sampled(delay) - c.symbols[..., None])


def echo(c):
    gain = 10 ** (-c.rng.uniform(3, 20) / 20)
    c.signal = c.signal + gain * c.fading() * c.sampled(c.rng.uniform(0.5, 4))


def neighbour(c):
    """A station that comes and goes."""
    symbols = c.rng.choice(hj.QPSK.points, (*c.symbols.shape, 1))
    is_on = c.stretches(c.rng.uniform(0.03, 0.3), log_uniform(c.rng, 20, 500))
    c.noise = c.noise + log_uniform(c.rng, 0.3, 2) * is_on * c.fading() * symbols


def static(c):
    """Crashes of lightning."""
    is_on = c.stretches(log_uniform(c.rng, 0.005, 0.1), log_uniform(c.rng, 1, 30))
    c.noise = c.noise + log_uniform(c.rng, 0.5, 5) * is_on * c.gaussian()


def heavy_tails(c):
    freedom = c.rng.uniform(2.5, 6)
    c.noise = c.noise / np.sqrt(c.rng.chisquare(freedom, (*c.symbols.shape, 1)) / freedom)


def colour(c):
    pole = c.rng.uniform(0.3, 0.9) * np.exp(2j * np.pi * c.rng.uniform(-0.2, 0.2))
    c.noise = signal.lfilter([np.sqrt(1 - abs(pole) ** 2)], [1, -pole], c.noise, axis=1)


def phase_noise(c):
    c.turn(c.rng.normal(0, log_uniform(c.rng, 0.01, 0.08), c.symbols.size).cumsum())


def slips(c):
    """A carrier loop that jumps by quarter turns."""
    is_slip = c.rng.random(c.symbols.size) < log_uniform(c.rng, 3e-4, 3e-3)
    c.turn(np.pi / 2 * (is_slip * c.rng.integers(1, 4, c.symbols.size)).cumsum())


def drift(c):
    c.turn(2 * np.pi * np.linspace(*c.rng.uniform(-0.006, 0.006, 2), c.symbols.size).cumsum())


def bursts(c):
    """Each frame has its own strength, phase and frequency error."""
    shape = (FRAMES, 1)
    c.amplify(10 ** (c.rng.normal(0, c.rng.uniform(1, 6), (*shape, 1)) / 20), noise_too=False)
    offsets = c.rng.normal(0, log_uniform(c.rng, 2e-4, 3e-3), shape)
    c.turn(2 * np.pi * (c.rng.random(shape) + offsets * np.arange(SYMBOLS)))


def gain_steps(c):
    c.amplify(10 ** (c.rng.normal(0, c.rng.uniform(2, 10), (FRAMES, 1, 1)) / 20))


def agc(c):
    length = round(log_uniform(c.rng, 30, 1000))
    power = np.mean(abs(c.signal + c.noise) ** 2, axis=-1, keepdims=True)
    c.amplify(c.along_time(lambda p: ndimage.uniform_filter1d(p, length, 0), power) ** -0.5)


def iq_imbalance(c):
    image = 10 ** (-c.rng.uniform(18, 35) / 20) * np.exp(2j * np.pi * c.rng.random())
    c.distort(lambda y: y + image * y.conj())


def clipping(c):
    level = c.rng.uniform(0.7, 2) * np.std(c.signal + c.noise)
    c.distort(lambda y: y.real.clip(-level, level) + 1j * y.imag.clip(-level, level))


def few_bits(c):
    step = np.std(c.signal + c.noise) / log_uniform(c.rng, 2, 20)
    c.distort(lambda y: step * np.round(y / step))


FLAWS = (
    *(timing, echo, colour, heavy_tails, neighbour, static, phase_noise, drift, bursts),
    *(gain_steps, agc, iq_imbalance, clipping, few_bits, slips),
)


def random_capture(seed):
    """The first flaw goes by the seed, so that a run meets them all."""
    rng = np.random.default_rng(seed)
    name, (pilots, constellations, fastest) = [*formats(rng).items()][rng.integers(4)]
    constellation = constellations[rng.integers(len(constellations))]
    antennas, is_steady = int(rng.choice([1, 2], p=[0.8, 0.2])), rng.random() < 0.35
    like = hj.Link.from_db(20, 3, antennas=antennas, constellation=constellation)
    pilots = np.multiply(pilots, constellation.points[0])
    like = replace(like, desired=replace(like.desired, pilots=pilots))
    bits = rng.integers(2, size=(FRAMES, like.desired.bits_in(SYMBOLS)))
    symbols, blank = like.desired.modulate(bits, SYMBOLS), np.zeros((FRAMES, SYMBOLS, antennas))
    doppler = log_uniform(rng, fastest / 10, fastest)
    c = Capture(rng, symbols, blank, blank, blank, doppler, is_stream=rng.random() < 0.5)
    snr_db = rng.uniform(3, 13) + 4 * constellation.bits_per_symbol + 5 * (not is_steady) - 4
    c.channel = np.exp(2j * np.pi * rng.random(antennas)) + blank if is_steady else c.fading()
    c.signal, c.noise = c.channel * symbols[..., None], 10 ** (-snr_db / 20) * c.gaussian()
    chosen = {seed % len(FLAWS), *rng.choice(len(FLAWS), rng.integers(3))}
    flaws = [FLAWS[i] for i in sorted(chosen)]
    for flaw in flaws:
        flaw(c)
    text = (
        f"{constellation.name}, pilots {name}, {antennas} antenna(s), {snr_db:.0f} dB,"
        f" {'steady' if is_steady else f'doppler {doppler:.1g}'}{', stream' * c.is_stream}:"
        f" {' '.join(flaw.__name__ for flaw in flaws)}"
    )
    return c, like, bits, text


def judge(seed) -> Outcome:
    c, like, bits, text = random_capture(seed)
    print(f"{seed}: {text}")
    received, constellation = c.signal + c.noise, like.desired.constellation
    is_data = like.desired.data_mask(SYMBOLS)
    points = np.array(constellation.points)[:, None]
    misses = received[:, is_data, None] - c.channel[:, is_data, None] * points
    rival = constellation.labels[np.linalg.norm(misses, axis=-1).argmin(axis=-1)]
    if c.is_stream:
        received = received.reshape(-1, like.antennas)
    return judged(received, like, bits, rival.reshape(bits.shape), np.ones(bits.shape, bool))


if __name__ == "__main__":
    run(judge, ("refused", "overconfident"), *map(int, sys.argv[1:]))

"""QPSK against a 16-QAM interferer that sends pilots, so that its bits can be read too."""

import hmmjoint as hj

link = hj.Link(
    desired=hj.User(correlation=0.999, constellation=hj.QPSK, pilots=(1, 0, 0, 0)),
    interferer=hj.User(power=0.5, correlation=0.999, constellation=hj.QAM16, pilots=(0, 0, 1, 0)),
    noise_variance=0.003,
    antennas=2,
)
frames = hj.simulate(link, n_frames=16, n_symbols=100, rng=1)
posterior = hj.BeliefPropagation(components=12)(frames.received, link)

print("desired BER   ", (posterior.bits != frames.bits).mean())
print("interferer BER", ((posterior.interferer_llr < 0) != frames.interferer_bits).mean())

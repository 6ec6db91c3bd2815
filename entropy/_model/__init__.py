"""Hidden Markov models: as users give them, and as the solvers need them."""

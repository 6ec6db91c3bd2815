"""Recordings: `load` reads one, `detection` finds its bits, and `output` and `plot` save them."""

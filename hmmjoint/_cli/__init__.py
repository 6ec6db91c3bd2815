"""`python -m hmmjoint`."""

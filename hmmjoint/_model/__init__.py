"""The link as data, and frames drawn from it."""

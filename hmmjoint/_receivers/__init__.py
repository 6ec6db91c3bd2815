"""Belief propagation and its rivals."""

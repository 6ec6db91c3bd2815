"""Arithmetic on vector registers, one frame to a lane, and its compilation."""

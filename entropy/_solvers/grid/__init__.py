"""Luo and Guo's fixed-point equation for two states, on a grid."""

"""Compiled kernels. They see plain arrays only, and put independent frames across vector lanes."""

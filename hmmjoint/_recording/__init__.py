"""Recordings: `load` picks a reader from `arrays` or `streams`, and `layout` names the axes."""

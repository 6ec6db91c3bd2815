"""Whether a recording fits its link: `pilots` runs the tests that the other modules hold."""

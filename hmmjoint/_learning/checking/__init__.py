"""Whether a recording has its link's pilots: `pilots` runs the tests of the other modules."""

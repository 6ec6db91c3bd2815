"""Any number of states: sampled beliefs, with a control variate."""

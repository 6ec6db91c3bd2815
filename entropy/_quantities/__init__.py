"""The public questions, each put to the solver that suits the model."""

"""The figures of the talk's Part II."""

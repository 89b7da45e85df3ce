"""Run a call again on a copy of its state, without affecting the program that made it."""

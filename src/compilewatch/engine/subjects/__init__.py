"""The code that is checked or timed: a function, a model in a workload, or a kernel."""

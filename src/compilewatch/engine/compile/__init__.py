"""Compile a model as its variant says, and record what the compile cost and produced."""

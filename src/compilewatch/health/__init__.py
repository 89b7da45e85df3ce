"""Checks of the machine. Each yields findings: what was measured and, if that is a problem, the fix."""

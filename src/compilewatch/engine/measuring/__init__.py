"""Measure compiled code: its time, its profile, and how much of it was captured."""

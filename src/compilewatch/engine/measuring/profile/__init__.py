"""Split a step's time by source line."""

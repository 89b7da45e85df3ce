"""Time eager against compiled. docs/timing.md describes the method."""

"""Time eager against compiled. docs/measurements.md describes the method.

Calls under 5 ms are batched. Shorter samples would narrow an interval sooner, but they change a short call's speedup.
"""

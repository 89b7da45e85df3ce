"""What the points of all trajectories have in common."""

import math


def finite_or_none(value: float) -> float | None:
    """Return None for a NaN or an infinity, which JSON cannot hold and a chart cannot draw."""
    return value if math.isfinite(value) else None

"""Turn a verdict into the record that a stage returns."""

import math
from typing import Any

from compilewatch.contract.measurements import Accuracy, Outcome, Trajectory, TrajectoryPoint
from compilewatch.engine.checking.verdict import Verdict


def to_outcome(verdict: Verdict) -> Outcome:
    fields = {name: value for name, value in vars(verdict).items() if name in Accuracy.model_fields}
    accuracy = Accuracy(**fields, warning="; ".join(dict.fromkeys(verdict.warnings)) or None)
    trajectory = None if verdict.trajectory is None else Trajectory(points=[*map(_point, verdict.trajectory)])
    return Outcome(status=verdict.status, detail=verdict.detail, accuracy=accuracy, trajectory=trajectory)


def _point(fields: dict[str, Any]) -> TrajectoryPoint:
    """Leave out a NaN or an infinity, which a chart cannot draw."""
    finite = {name: value for name, value in fields.items() if not isinstance(value, float) or math.isfinite(value)}
    return TrajectoryPoint(**finite)

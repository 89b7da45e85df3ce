"""The inference workload."""

from typing import Any

from compilewatch.engine.subjects.workloads.base import Workload


class Inference(Workload):
    """One forward pass, without gradients."""

    def step(self) -> Any:
        return self.forward()

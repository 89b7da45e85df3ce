"""The workloads: what one step of a model does. Users choose them with --mode.

Each is implemented by the module of the same name in engine/subjects/workloads/. To add one, list it in
WORKLOADS, and derive a class from `Workload` with a `step`. If comparing single calls is not enough, add a check in
engine/checking/workloads/.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

INFERENCE = "inference"  # the default, and the mode of exported programs and of a kernel's forward pass
TRAINING = "training"  # also the mode of a kernel's backward pass
TRAIN_LOOP = "train-loop"
GENERATE = "generate"


@dataclass(frozen=True)
class WorkloadSpec:
    """What the host knows about a workload."""

    name: str  # stored as `Case.mode`, and so part of every case id
    trains: bool  # whether a step computes gradients
    config_table: str | None = None  # the table with its settings, which become `Case.workload`


WORKLOADS = {
    spec.name: spec
    for spec in (
        WorkloadSpec(INFERENCE, trains=False),
        WorkloadSpec(TRAINING, trains=True),
        WorkloadSpec(TRAIN_LOOP, trains=True, config_table="train_loop"),
        WorkloadSpec(GENERATE, trains=False, config_table="generate"),
    )
}

if TYPE_CHECKING:
    Mode = str
else:  # pydantic and typer accept only the declared names
    Mode = Literal[tuple(WORKLOADS)]

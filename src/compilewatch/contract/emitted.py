"""A case that the plan could not list, because it comes from a result."""

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import EarlierFault, Failure
from compilewatch.contract.stages import Stage


class Emitted(FrozenModel):
    """Asks later stages to run a case. Choose them from `Job.planned_stages`: no other stage will run."""

    stages: list[Stage]
    case: Case | None = None  # None stands for the case that has the result
    # What the stages are to look into. They find these in their job.
    failure: Failure | None = None
    earlier_fault: EarlierFault | None = None

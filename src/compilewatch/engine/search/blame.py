"""Find the first layer of the compiler that shows a failure."""

from collections.abc import Generator
from functools import partial

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.names import Layer, Status
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.compile.compiler import compiler_for
from compilewatch.engine.devices import get_device
from compilewatch.stages.isolation.protocol import ProcessResult, ProcessSpec

# Each backend stops the compiler after its layer, and runs the graph eagerly from there.
BACKENDS: dict[Layer, str] = {
    "export": "export",
    "dynamo": "eager",
    "aot_autograd": "aot_eager",
    "decompositions": "aot_eager_decomp_partition",
}


def find_faulty_layer(case: Case, job: Job, status: Status) -> Generator[ProcessSpec, ProcessResult, Layer | None]:
    """Return the first layer that ends in `status`. Return None if time runs out, or a layer fails in another way."""
    is_inductor = case.compiler.backend == "inductor"
    layers: list[Layer] = ["dynamo", "aot_autograd", "decompositions"] if is_inductor else ["dynamo"]
    if case.compiler.ahead_of_time:
        layers = ["export"]
    seconds_left = job.config.blame_timeout
    for layer in layers:
        if seconds_left <= 0:
            return None
        check = partial(_check_up_to, layer, case, job)
        result = yield ProcessSpec(check, min(seconds_left, case.timeout), cache="blame")
        if result.outcome.status == "timeout" and seconds_left < case.timeout:
            return None
        if result.outcome.status == status:
            return layer
        if result.outcome.status not in ("pass", "mismatch"):
            return None
        seconds_left -= result.charged_seconds
    return "inductor" if is_inductor else "backend"


def _check_up_to(layer: Layer, case: Case, job: Job) -> Outcome:
    return check_workload(case, get_device(job.device), compiler_for(case, job, BACKENDS[layer]))

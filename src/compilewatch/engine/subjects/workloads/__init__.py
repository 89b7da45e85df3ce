"""The workloads. Each is declared in contract/workloads.py, and implemented here by a `Workload` of that name."""

from compilewatch.contract.case import Case
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.compile.recorder import CompileRecorder
from compilewatch.engine.devices import Device
from compilewatch.engine.lookup import find_class
from compilewatch.engine.process.phases import phase
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.stages.sources import build_model


def workload_class(case: Case) -> type[Workload]:
    return find_class(__name__, case.mode)  # type: ignore[no-any-return]


def build_workload(case: Case, device: Device, compiler: Compiler | None = None, *, float64: bool = False) -> Workload:
    """Build a fresh instance of the case's model, and return its workload. Without a compiler, it runs eagerly."""
    with phase("building the model", "eager_error"):
        return workload_class(case)(build_model(case, device, float64=float64), compiler)


def record_cold_compile(case: Case, device: Device, compiler: Compiler, *, timed: bool) -> Outcome:
    """Compile the case by running one step, and return what that cost. The compiler's cache must be empty."""
    workload, recorder = build_workload(case, device, compiler), CompileRecorder(compiler, "cold", timed=timed)
    with phase("compiling", "error"), recorder.recording():
        workload.step()
    return Outcome(status="pass", compilation=recorder.compilation)

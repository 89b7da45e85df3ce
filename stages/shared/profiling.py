"""Profile a case, for the profile stage and for the moves that tune tries."""

import gc
import json
import math
import statistics
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.generated_code import fingerprint
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.profiles import Profile, StepPart
from compilewatch.engine.checking.baseline import AccuracyBaseline
from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.devices import Device, get_device
from compilewatch.engine.internals import inductor
from compilewatch.engine.internals.kernel_origins import LAUNCH_LABEL, Origins, recording_origins
from compilewatch.engine.measuring.profile.step_map import StepMap, mapping_steps
from compilewatch.engine.measuring.profile.step_times import profiling_steps, read_steps, take_steps
from compilewatch.engine.measuring.timing.conditions import pin_threads
from compilewatch.engine.origins import defining_modules
from compilewatch.engine.process import device_lock
from compilewatch.engine.process.phases import phase
from compilewatch.engine.ranks import from_every_rank, own_rank
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.tensors import storage_bytes
from compilewatch.stages.isolation import placement
from compilewatch.stages.isolation.protocol import case_folder
from compilewatch.stages.shared.attribution import Attribution, MeasuredSide
from compilewatch.stages.sources import model_of

_WARM_UP_STEPS = 3  # a later step may compile too, as when a cache has grown
_ROUNDS = 4  # each times both sides, with the profiler and without, so that a slow spell meets all four
_ROUND_MS = 100
_MAX_STEPS_PER_ROUND = 8
_TOLERATED_DIFFERENCE = 0.1


def profile_case(case: Case, job: Job) -> Outcome:
    if case.compiler.builds_cpp_wrapper:
        return Outcome(status="skipped", detail="its kernels are launched from C++, where they cannot be told apart")
    model, device, warnings = model_of(case, job.device), get_device(job.device), []
    if device.uses_cuda_graphs(model.variant):
        model = model.with_variant(options={**model.variant.options, "triton.cudagraphs": False})
        warnings.append("it ran without CUDA graphs, which hide the launches, so `idle` is too large")
    compiler = model.compiler(case_folder(case.id, job))
    eager, compiled = model.new_workload(), model.new_workload(compiler)

    # The accuracy stage has run this model compiled, so a failure here is ours.
    with phase("profiling", "inconclusive"), recording_origins() as origins, inductor.generated_code() as sources:
        for _ in range(_WARM_UP_STEPS):
            eager.step()
            compiled.step()
        inductor.stop_compile_workers()
        pin_threads(placement.timing_cpus(job))
        finder = SiteFinder(defining_modules(eager.module) | defining_modules(eager.instance.model))
        with device_lock.exclusive():
            sides, step_ms = _measure(eager, compiled, origins, finder, device)
            session = take_steps(profiling_steps(1, device), compiled.step)
            if own_rank() == 0:
                session.export_chrome_trace(str(trace_file(case, job)))
                name_launches(trace_file(case, job), origins, finder)
        resident = storage_bytes([values for role, values in compiled.state().items() if role != "gradient"])
        is_timed_code = {fingerprint([each]) for each in sources} <= set(AccuracyBaseline.load(compiler.folder).graphs)
        if not is_timed_code:
            warnings.append("the code that was generated for this profile is not the code that was checked and timed")
        profile = profile_of(case, job, Attribution(*sides, origins, finder), step_ms, resident, warnings)
    return Outcome(status="pass", profile=profile.model_copy(update={"is_timed_code": is_timed_code}))


def trace_file(case: Case, job: Job) -> Path:
    return job.artifacts / f"{case.id}-profile.json"


def profile_of(
    case: Case, job: Job, attribution: Attribution, step_ms: list[float], resident_bytes: int, warnings: list[str]
) -> Profile:
    """Return the profile, and save its kernels' code. `step_ms` has the eager and the compiled step, unprofiled."""
    parts, code = [part for part, _ in attribution.parts], job.artifacts / f"{case.id}-kernels.json"
    if own_rank() == 0:
        code.write_text(json.dumps([each for _, each in attribution.parts]), encoding="utf-8")
    eager_ms, compiled_ms = step_ms
    overheads = _overhead_warning(parts, "eager", eager_ms) + _overhead_warning(parts, "compiled", compiled_ms)
    return Profile(
        parts=parts,
        lines=attribution.lines(),
        eager_ms=eager_ms,
        compiled_ms=compiled_ms,
        resident_mb=resident_bytes / 1e6,
        is_timed_code=True,
        warning="; ".join([*warnings, *overheads]) or None,
        trace=job.stored_path(trace_file(case, job)),
        code=job.stored_path(code),
    )


def _measure(
    eager: Workload, compiled: Workload, origins: Origins, finder: SiteFinder, device: Device
) -> tuple[tuple[MeasuredSide, MeasuredSide], list[float]]:
    """Return the two sides, and each one's milliseconds per step without the profiler."""

    def map_step(workload: Workload) -> StepMap:
        steps = mapping_steps(workload.module, finder, device, is_compiled=workload is compiled, reset=workload.reset)
        return take_steps(steps, workload.step)

    sides = MeasuredSide("eager", map_step(eager), []), MeasuredSide("compiled", map_step(compiled), [])
    count = from_every_rank(min(math.ceil(_ROUND_MS / device.timer(compiled.step, 1)), _MAX_STEPS_PER_ROUND))[0]
    broken_graphs = {graph for graph, stack in enumerate(origins.breaks) if stack}
    plain: tuple[list[float], list[float]] = [], []
    gc.disable()
    for _ in range(_ROUNDS):
        for workload, side, times in zip((eager, compiled), sides, plain, strict=True):
            session = take_steps(profiling_steps(count, device), workload.step)
            workload.step()  # the processor's caches now hold the profiler's events
            times += [device.timer(workload.step, 1) for _ in range(count)]
            side.steps += read_steps(session, broken_graphs, device)
        gc.collect()
    gc.enable()
    return sides, [statistics.median(each) for each in plain]


def _overhead_warning(parts: list[StepPart], side: str, step_ms: float) -> list[str]:
    ratio = sum(each.ms for each in parts if each.side == side) / step_ms
    is_close = abs(ratio - 1) <= _TOLERATED_DIFFERENCE
    return [] if is_close else [f"under the profiler, the {side} step took {ratio:.2f} times as long as without it"]


def name_launches(file: Path, origins: Origins, finder: SiteFinder) -> None:
    """Rewrite a trace with each launch named after its kernel, and with its source lines among its arguments."""
    trace = json.loads(file.read_bytes())
    for event in trace["traceEvents"]:
        if event.get("name", "").startswith(LAUNCH_LABEL):
            launch = origins.launches[int(event["name"].removeprefix(LAUNCH_LABEL))]
            places = dict.fromkeys(filter(None, (finder.innermost_line(each.stack) for each in launch.operators)))
            event["name"] = launch.name
            event.setdefault("args", {})["source"] = ", ".join(f"{path}:{line}" for path, line in places)
    file.write_text(json.dumps(trace), encoding="utf-8")

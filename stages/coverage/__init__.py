"""The coverage stage: measure how much of a model Dynamo captures, and find the user's lines where it cannot."""

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Coverage, DynamoEvent, Outcome
from compilewatch.engine.compile.compiler import compiler_for
from compilewatch.engine.compile.sites import Site, SiteFinder
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import dynamo
from compilewatch.engine.measuring.operators import MarkingBackend, count_operators
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import phase
from compilewatch.engine.ranks import describe_different_graphs
from compilewatch.engine.subjects.workloads import build_workload, record_cold_compile
from compilewatch.engine.subjects.workloads.generate import Generate
from compilewatch.stages.isolation.protocol import CaseCoroutine, ProcessSpec
from compilewatch.stages.sources.provenance import defining_modules


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Trace the case. Only a real compile shows Inductor's fallbacks, so compile it too unless accuracy will."""
    traced = yield ProcessSpec(lambda: measure_coverage(case, job), case.timeout)
    if "accuracy" in job.planned_stages or traced.outcome.status != "pass":
        return traced.outcome
    device, compiler, seconds = get_device(job.device), compiler_for(case, job), case.timeout - traced.charged_seconds
    compiled = yield ProcessSpec(lambda: record_cold_compile(case, device, compiler, timed=False), seconds)
    return compiled.outcome.model_copy(update={"coverage": traced.outcome.coverage})


def measure_coverage(case: Case, job: Job) -> Outcome:
    """Trace the case in this process, without compiling its graphs."""
    device, backend = get_device(job.device), MarkingBackend()
    compiler = compiler_for(case, job, backend)
    compiler.variant = case.compiler.model_copy(update={"fullgraph": False})  # or the first break would hide the others
    workload = build_workload(case, device, compiler)
    with phase("building the model", "eager_error"):
        other_inputs = workload.instance.other_inputs and workload.instance.other_inputs()
    counts_before = dynamo.counts()
    with phase("tracing", "error"), threads.fair_share(), dynamo.record_events() as events:
        per_length = _recompiles_per_length(workload) if isinstance(workload, Generate) else None
        workload.step()
        workload.step()  # shows whether a second call recompiles
        operators = count_operators(workload.model_step, backend, device)
        if other_inputs:
            workload.instance.inputs = other_inputs
            workload.step()
    counts, finder = dynamo.counts() - counts_before, SiteFinder(defining_modules(workload.instance.model))
    coverage = Coverage(
        **operators,
        calls_captured=counts["calls_captured"],
        unique_graphs=counts["unique_graphs"],
        autograd_captures=counts["autograd_captures"],
        autograd_compiles=counts["autograd_compiles"],
        breaks=_as_records(finder.break_sites(events.breaks)),
        recompiles=_as_records(finder.sites(events.recompiles)),
        skipped_frames=_as_records(finder.sites(events.skipped_frames)),
        recompiles_per_length=per_length,
    )
    different = describe_different_graphs(backend.graph_hashes)
    if coverage.graph_calls == 0:
        causes = [*coverage.skipped_frames, *coverage.breaks]
        detail = "nothing was captured" + (f": {causes[0].reason}" if causes else "")
        return Outcome(status="inconclusive", detail=detail, coverage=coverage)
    return Outcome(status="pass", detail=different, coverage=coverage)


def _recompiles_per_length(workload: Generate) -> float | None:
    """Return how many graphs each prompt after the first adds, on average."""
    first, *others = workload.prompt_lengths
    workload.complete_prompt(first)
    before = dynamo.counts()["unique_graphs"]
    for length in others:
        workload.complete_prompt(length)
    return (dynamo.counts()["unique_graphs"] - before) / len(others) if others else None


def _as_records(sites: list[Site]) -> list[DynamoEvent]:
    return [DynamoEvent(**site._asdict()) for site in sites]

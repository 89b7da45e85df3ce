"""Measure how much of a model Dynamo captures, and find the user's lines where it cannot."""

from pathlib import Path
from typing import Any

from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.internals import dynamo
from compilewatch.engine.measuring.operators import MarkingBackend, count_operators
from compilewatch.engine.origins import defining_modules
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import phase
from compilewatch.engine.ranks import describe_different_graphs
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.workloads.generate import Generate


def measure_coverage(model: Model, folder: Path) -> tuple[dict[str, Any], str | None]:
    """Trace the model without compiling its graphs. Return the fields of `Coverage`, and a warning if ranks differ."""
    backend = MarkingBackend()
    compiler = model.with_variant(fullgraph=False).compiler(folder, backend)  # or one break would hide the others
    workload = model.new_workload(compiler)
    with phase("building the model", "eager_error"):
        other_inputs = workload.instance.other_inputs and workload.instance.other_inputs()
    counts_before = dynamo.counts()
    with phase("tracing", "error"), threads.fair_share(), dynamo.record_events() as events:
        per_length = _recompiles_per_length(workload) if isinstance(workload, Generate) else None
        workload.step()
        workload.step()  # shows whether a second call recompiles
        operators = count_operators(workload.model_step, backend, model.device)
        if other_inputs:
            workload.instance.inputs = other_inputs
            workload.step()
    counts, finder = dynamo.counts() - counts_before, SiteFinder(defining_modules(workload.instance.model))
    fields = {
        **operators,
        **{
            name: counts[name] for name in ("calls_captured", "unique_graphs", "autograd_captures", "autograd_compiles")
        },
        "breaks": [site._asdict() for site in finder.break_sites(events.breaks)],
        "recompiles": [site._asdict() for site in finder.sites(events.recompiles)],
        "skipped_frames": [site._asdict() for site in finder.sites(events.skipped_frames)],
        "recompiles_per_length": per_length,
    }
    return fields, describe_different_graphs(backend.graph_hashes)


def _recompiles_per_length(workload: Generate) -> float | None:
    """Return how many graphs each prompt after the first adds, on average."""
    first, *others = workload.prompt_lengths
    workload.complete_prompt(first)
    before = dynamo.counts()["unique_graphs"]
    for length in others:
        workload.complete_prompt(length)
    return (dynamo.counts()["unique_graphs"] - before) / len(others) if others else None

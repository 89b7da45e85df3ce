"""Write a script that reproduces a failure, or a measurement, with only torch and the libraries that the model uses."""

import pprint
from dataclasses import asdict
from pathlib import Path

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.contract.workloads import TRAIN_LOOP
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.scripts import repro_main
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.scripts.repro_imports import CarriedModules
from compilewatch.engine.scripts.repro_loop import show_loop_fault
from compilewatch.engine.scripts.user_files import UserFiles, collect_user_files
from compilewatch.engine.subjects.workloads import workload_class
from compilewatch.stages.isolation.placement import thread_count
from compilewatch.stages.isolation.protocol import case_folder
from compilewatch.stages.sources import source_module
from compilewatch.stages.sources.user_code import import_context, module_name

_MAX_HEADING_LINES = 12


def write_repro(case: Case, job: Job, outcome: Outcome) -> Path:
    """Write the script into the run's artifacts, and return its path."""
    accuracy, setup = outcome.accuracy or Accuracy(), CheckSetup.load(case_folder(case.id, job))
    model = asdict(setup.model) | {"variant": case.compiler.model_dump()}
    settings = {
        "model": model,
        "threads": job.config.threads or max(1, thread_count(job) // case.ranks),
        "schedule": setup.schedule,
        "uses_eager_rng": setup.uses_eager_rng,
        "timeout": case.timeout,
        "kind": accuracy.kind,
        "tensor": accuracy.tensor,
        "call": accuracy.call,
        "tolerance": min(accuracy.error or 0, 1) / 10,
    }
    show = repro_main.show_random_faults if accuracy.kind == "random" else repro_main.show_difference
    show = show_loop_fault if setup.model.mode == TRAIN_LOOP else show
    show = repro_main.show_times if outcome.status == "pass" else show
    workload, files = workload_class(setup.checked(case)), collect_user_files(case, job, setup.imported)
    copied, build = [CarriedModules, workload, show, repro_main.main], "modules.build"
    if case.source.kind == "file":
        model["source"]["target"] = module_name(import_context(Path(case.source.target))[1])
    else:
        copied, build = [source_module(case).build, *copied], "build"
    imports, definitions = copy_source(*copied)
    texts = "".join(f"    {path!r}: {quote_source(text)},\n" for path, text in files.texts.items())
    statements = [
        "modules = CarriedModules(MODULES, FILES)",
        "modules.install()",
        *([f"sys.path.append({str(job.config.torchbench)!r})"] if case.source.kind == "torchbench" else []),
        f"sys.exit(main({show.__name__}, {build}, {workload.__name__}, SETTINGS))",
    ]
    parts = [
        _heading(case, outcome, files),
        imports,
        f"FILES = {{\n{texts}}}\nMODULES = {pprint.pformat(files.paths, width=100)}",
        f"SETTINGS = {pprint.pformat(settings, width=100, sort_dicts=False)}",
        definitions,
        'if __name__ == "__main__":\n' + "".join(f"    {statement}\n" for statement in statements),
    ]
    path = job.artifacts / f"{case.id}-repro.py"
    path.write_text("\n\n\n".join(parts), encoding="utf-8")
    return path


def _heading(case: Case, outcome: Outcome, files: UserFiles) -> str:
    summary = f"{case.label} on torch {torch.__version__}: {outcome.status}\n{outcome.detail or ''}"
    lines = summary.replace("\0", "").splitlines()[:_MAX_HEADING_LINES]
    lines.append(
        "Prints graph breaks and times." if outcome.status == "pass" else "Exits with 0 once the fault is gone."
    )
    if files.texts:
        lines.append(
            "FILES holds the model's source. If it reads data files, run this in the folder where those paths start."
        )
    if files.left_out:
        lines.append(f"It also needs these compiled modules: {', '.join(files.left_out)}.")
    return "\n".join(f"# {line}" for line in lines)


def quote_source(text: str) -> str:
    """Return a string literal in which source code stays readable, if its own quotes allow that."""
    quotes = next((each for each in ("'''", '"""') if each not in text), None)
    return f"r{quotes}{text.removesuffix(chr(10))}\n{quotes}" if quotes else repr(text)

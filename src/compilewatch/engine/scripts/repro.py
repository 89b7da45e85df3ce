"""Write a script that reproduces a failure, or a measurement, with only torch and the libraries that the model uses."""

import pprint
from dataclasses import asdict
from pathlib import Path

import torch

from compilewatch.contract.workloads import TRAIN_LOOP
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import triton_interpreter
from compilewatch.engine.scripts import repro_loop, repro_main
from compilewatch.engine.scripts.model_script import ModelScript

_MAX_HEADING_LINES = 12


def write_repro(script: ModelScript, verdict: Verdict, path: Path, label: str, threads: int, timeout: float) -> None:
    """`label` names the model in the script's heading."""
    settings = {
        "model": asdict(script.setup.model) | {"source": script.source},
        "threads": threads,
        "schedule": script.setup.schedule,
        "uses_eager_rng": script.setup.uses_eager_rng,
        "timeout": timeout,
        "kind": verdict.kind,
        "tensor": verdict.tensor,
        "call": verdict.call,
        "tolerance": min(verdict.error or 0, 1) / 10,
    }
    show = repro_main.show_difference
    if verdict.passed:
        show = repro_main.show_times
    elif script.model.mode == TRAIN_LOOP:
        show = repro_loop.show_loop_fault
    elif verdict.kind == "random":
        show = repro_main.show_random_faults
    workload = script.model.workload_class
    constants = f"SETTINGS = {pprint.pformat(settings, width=100, sort_dicts=False)}"
    call = f"main({show.__name__}, build_original, {workload.__name__}, SETTINGS)"
    copied: list[object] = [workload, show, repro_main.main]
    ending = f'if __name__ == "__main__":\n    sys.exit({call})'
    if script.model.variant.is_interpreted:
        copied.append(triton_interpreter.SESSION)
        contexts = "triton_interpreter()"
        if script.setup.model.variant.lowers_thresholds:
            copied.append(triton_interpreter.LOWER_THRESHOLDS)
            contexts += ", lower_thresholds()"
        ending = f'if __name__ == "__main__":\n    with {contexts}:\n        sys.exit({call})'
    script.write(path, _heading(script, verdict, label), copied, constants, ending)


def _heading(script: ModelScript, verdict: Verdict, label: str) -> str:
    summary = f"{label} on torch {torch.__version__}: {verdict.status}\n{verdict.detail or ''}"
    lines = summary.splitlines()[:_MAX_HEADING_LINES]
    lines.append("Prints graph breaks and times." if verdict.passed else "Exits with 0 once the fault is gone.")
    if script.texts:
        lines.append(
            "FILES holds the model's source. If it reads data files, run this in the folder where those paths start."
        )
    if script.left_out:
        lines.append(f"It also needs these compiled modules: {', '.join(script.left_out)}.")
    return "\n".join(lines)

"""The part of a repro script that shows a fault of a train-loop. It is copied into them, and never called here."""

import statistics
from typing import Any

from compilewatch.engine.checking.workloads.lockstep import ComparedPass, Distance, Lockstep, StepRecord
from compilewatch.engine.checking.workloads.loop_rules import find_endless_compiling, find_leak
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.tensors import Function


def show_loop_fault(new_workload: Function, compiler: Compiler, settings: dict[str, Any]) -> int:
    """Train compiled and eager side by side, print each step, and return the exit status."""
    kind, name, first_wrong, loop = (
        settings["kind"],
        settings["tensor"],
        settings["call"],
        settings["model"]["workload"],
    )
    distances: list[Distance] = []  # of the tensor that was wrong, from the step at which it was
    records: list[StepRecord] = []

    def note(compared: ComparedPass) -> None:
        if name in compared.distances and compared.step >= first_wrong:
            distances.append(compared.distances[name])

    lockstep = Lockstep(new_workload, compiler, note)
    needs_every_step = kind in (None, "bias", "memory", "recompiles")
    for number in range(1, (loop["steps"] if needs_every_step else first_wrong) + 1):
        records.append(record := lockstep.run_step(number))
        print(
            f"step {number}: loss {record.losses['eager']:.7g} in eager and {record.losses['compiled']:.7g} compiled,",
            f"weights {record.error:.2g} apart, {record.growth['compiled'] / 1e6:+.2f} MB, {record.compiles} compiles",
        )
    if kind in ("memory", "recompiles"):
        fault = find_leak(records) if kind == "memory" else find_endless_compiling(records, loop["evaluate_every"])
        print(fault.detail if fault else "The loop is steady.")
        return int(bool(fault))
    if kind == "bias":
        bias = statistics.mean(each.slope for each in distances)
        print(f"From step {first_wrong}, the scale of {name} is off by {bias:+.2%} on average.")
        return int(abs(bias) > 5 * settings["tolerance"])  # half of what the check saw
    if distances:
        print(f"In step {first_wrong}, {name} is {max(distances).rms:.2g} from eager's with the same weights.")
        return int(max(distances).rms > settings["tolerance"])
    return int(kind == "trajectory" and not records[-1].error <= settings["tolerance"])

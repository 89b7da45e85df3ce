"""Time functions that every rank must call at once. Rank 0 decides what to call, and the others follow."""

import gc
from typing import Any

from compilewatch.engine.internals import inductor
from compilewatch.engine.measuring.timing.pairs import TimingPlan, time_pairs
from compilewatch.engine.ranks import from_every_rank, own_rank
from compilewatch.engine.tensors import Function


def time_pairs_on_ranks(eager: Function, compiled: Function, plan: TimingPlan, *, fully_compiled: bool = False) -> Any:
    """Return rank 0's samples. A step ends with a reduction, so they include the wait for the slowest rank."""
    device, functions = plan.device, [eager, compiled]

    def lead(function: Function, calls: int) -> float:
        from_every_rank((functions.index(function), calls))
        return device.timer(function, calls)

    if own_rank() == 0:
        samples = time_pairs(eager, compiled, plan, fully_compiled=fully_compiled, timer=lead)
        return from_every_rank(samples)[0]
    inductor.stop_compile_workers()
    gc.disable()  # as on rank 0
    try:
        while isinstance(message := from_every_rank(None)[0], tuple):
            device.timer(functions[message[0]], message[1])
            gc.collect(0)
    finally:
        gc.enable()
    return message

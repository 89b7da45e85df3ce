"""The main part of every repro script. It is copied into them by copy_source.py, and never called here."""

import contextlib
import faulthandler
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.checking.error_norms import differences
from compilewatch.engine.checking.random_draws import RandomCheck
from compilewatch.engine.checking.snapshot import EARLIER_OUTPUT, Snapshot, exact_mismatches, take_snapshot
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.internals.dynamo import graph_break_counts
from compilewatch.engine.internals.inductor import eager_random_numbers
from compilewatch.engine.ranks import from_every_rank, join_ranks
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.instance import ModelSettings, build_instance
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.tensors import Function, named_leaves
from compilewatch.engine.variant import Variant

_SHOWN_ELEMENTS = 5


def observe(workload: Workload, settings: dict[str, Any]) -> Snapshot:
    """Make the calls that the check made, and return the state after the call that went wrong."""
    earlier: dict[str, Any] = {}
    for call in workload.follow(settings["schedule"], settings["call"]):
        seed_all(call)
        outputs = dict(named_leaves(workload.step(), "output"))
        snapshot = take_snapshot({"output": outputs, **workload.state(), EARLIER_OUTPUT: earlier}, {})
        earlier = {f"the previous call's {name}": value for name, value in outputs.items()}
    return snapshot


def distance(value: torch.Tensor, reference: torch.Tensor) -> float:
    """Return the relative error."""
    error = differences(value, reference).norm()
    return float(error and error / reference[reference.isfinite()].double().norm())


def print_worst_elements(compiled: torch.Tensor, eager: torch.Tensor) -> None:
    errors = differences(compiled, eager).flatten()
    count = int(errors.count_nonzero())
    print(f"  {count} of {eager.numel()} elements differ.")
    for place in errors.topk(min(count, _SHOWN_ELEMENTS)).indices:
        index = tuple(map(int, torch.unravel_index(place, eager.shape)))
        print(f"  at {list(index)}: eager {eager[index].item():.9g}, compiled {compiled[index].item():.9g}")


def show_difference(new_workload: Function, compiler: Compiler, settings: dict[str, Any]) -> int:
    """Run the model eagerly and compiled, print how they differ, and return the exit status."""
    expected = observe(new_workload(), settings)
    print("Eager ran. Compiling.", flush=True)
    faulthandler.dump_traceback_later(settings["timeout"], exit=True)
    actual = observe(new_workload(compiler), settings)
    faulthandler.cancel_dump_traceback_later()
    name, call = settings["tensor"], settings["call"]
    if details := [each.detail for each in exact_mismatches(call, expected, actual) if each.key.name == name]:
        print(f"After call {call}:", *details, sep="\n  ")
        return 1
    if name not in expected.values or not torch.is_tensor(expected.values[name].value):
        print("Compiled ran.")
        return 0

    eager, compiled = expected.values[name].value, actual.values[name].value
    print(f"{name} after call {call}: {expected.values[name].type}, shape {list(eager.shape)}")
    print_worst_elements(compiled, eager)
    print(f"Compiled is {distance(compiled, eager):.2g} from eager.")
    try:
        exact = observe(new_workload(float64=True), settings).values[name].value
        print(f"From float64, compiled is {distance(compiled, exact):.2g} and eager is {distance(eager, exact):.2g}.")
    except Exception as error:
        print(f"There is no float64 result: {error}")
    return int(distance(compiled, eager) > (settings["tolerance"] if eager.is_floating_point() else 0))


def show_random_faults(new_workload: Function, compiler: Compiler, settings: dict[str, Any]) -> int:
    """Test the compiled code's own random numbers, print what is wrong with them, and return the exit status."""
    eager, compiled = new_workload(), new_workload(compiler)
    for workload in (eager, compiled):
        workload.run_schedule(settings["schedule"])
    faults = [fault for fault in RandomCheck(eager, compiled).faults() if fault.tensor == settings["tensor"]]
    print("\n".join(str(fault.detail) for fault in faults) or f"The random values of {settings['tensor']} look right.")
    return int(bool(faults))


def show_times(new_workload: Function, compiler: Compiler, settings: dict[str, Any]) -> int:
    """Print eager's and the compiled times, and the graph breaks."""
    for label, workload in (("eager", new_workload()), ("compiled", new_workload(compiler))):
        seconds = []
        for _ in range(20):
            start = time.perf_counter()
            workload.step()
            torch.get_device_module(workload.instance.settings.device).synchronize()
            seconds.append(time.perf_counter() - start)
        print(f"{label}: the first call took {seconds[0]:.3g} s, later ones {1000 * statistics.median(seconds):.4g} ms")
    breaks = graph_break_counts()
    print(f"graph breaks: {breaks.total()}", *(reason.partition("\n")[0] for reason in breaks), sep="\n  ")
    return 0


def start_ranks(count: int, device: str) -> None:
    """Run this script again under torchrun. In each of those processes, join the others."""
    if "LOCAL_RANK" not in os.environ:
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        os.execv(sys.executable, [sys.executable, *torchrun, f"--nproc-per-node={count}", *sys.argv])
    torch.get_device_module(device).set_device(int(os.environ["LOCAL_RANK"]))
    join_ranks(device)


def main(show: Function, build: Function, workload_class: type[Workload], settings: dict[str, Any]) -> int:
    """Set torch up as the check did, and return the exit status of `show`, which is one of the functions above."""
    faulthandler.enable()
    torch.set_num_threads(settings["threads"])
    model = ModelSettings(**settings["model"] | {"variant": Variant(**settings["model"]["variant"])})
    if model.variant.parallel:
        start_ranks(model.variant.ranks, model.device)

    def new_workload(compiler: Compiler | None = None, *, float64: bool = False) -> Workload:
        return workload_class(build_instance(build, model, float64=float64), compiler)

    random_numbers = eager_random_numbers() if settings["uses_eager_rng"] else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as folder, random_numbers:
        compiler = Compiler(model.variant, Path(folder), torch.compiler.cudagraph_mark_step_begin)
        return max(from_every_rank(int(show(new_workload, compiler, settings))))

"""Check a training step under `ddp` or `fsdp`. Each rank is compared with the same rank in eager."""

from collections.abc import Callable, Iterator
from functools import partial

from compilewatch.contract.case import Case
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.model_check import CONSTANT_OUTPUT
from compilewatch.engine.checking.outcomes import to_outcome
from compilewatch.engine.checking.workloads.preparation import prepared_to_compare
from compilewatch.engine.checking.workloads.shared_calls import SharedCalls, call_with_whole_gradients
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import Device
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.ranks import from_every_rank, own_rank, rank_count
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.subjects.workloads import build_workload
from compilewatch.engine.tensors import Function, with_default_float64

# DDP rebuilds its buckets after the first step, so the later ones run other code.
_CHANGING: list[InputChange] = ["same", "rolled", "rolled", "other"]
_UNCHANGING: list[InputChange] = ["same", "same", "same", "other"]
_WORST_FIRST = ("mismatch", "inconclusive", "pass")
_AVERAGED_KINDS = ("gradient", "bias", "trajectory", "nonfinite")  # one rank's fault of these kinds reaches all
_MAX_RANKS_TRIED_ALONE = 8


def check_on_ranks(case: Case, device: Device, compiler: Compiler | None, run_step: Function) -> Outcome:
    """Return the verdict that all ranks agree on. A rank that has no compiler runs eagerly."""
    schedule = _CHANGING if _accepts(_CHANGING, case, device) else _UNCHANGING
    reuses_outputs = device.uses_cuda_graphs(case.compiler)

    def calls(run: Function, compiler: Compiler | None = None, *, float64: bool = False) -> Iterator[Call]:
        workload = build_workload(case, device, compiler, float64=float64)
        for change in schedule:
            if workload.instance.change_inputs(change):
                yield call_with_whole_gradients(workload, partial(run, workload.step), reuses_outputs=reuses_outputs)

    with (
        prepared_to_compare(case, device, compiler, run_step, schedule) as prepared,
        SharedCalls(
            eager=partial(calls, lambda step: step()),
            float64=partial(calls, with_default_float64, float64=True),
            compiled=partial(calls, run_step, compiler),
        ) as shared,
    ):
        checker = AccuracyChecker(Subject(shared["eager"], shared["float64"], shared["compiled"], device))
        outcome = to_outcome(checker.check())
        if outcome.status == "pass" and schedule is _CHANGING and not checker.results_depend_on_inputs():
            outcome = outcome.model_copy(update={"status": "inconclusive", "detail": CONSTANT_OUTPUT})
    return agreed_outcome(prepared.with_caveats(outcome))


def agreed_outcome(own: Outcome) -> Outcome:
    """Return the worst outcome of all the ranks. If it is not that of every rank, it names the first that has it."""

    def severity(outcome: Outcome) -> tuple[int, int, bool]:
        accuracy = outcome.accuracy or Accuracy()
        step = accuracy.call or 0 if outcome.status == "mismatch" else 0
        return _WORST_FIRST.index(outcome.status), step, accuracy.kind in _AVERAGED_KINDS

    outcomes = from_every_rank(own)
    severities = [severity(each) for each in outcomes]
    rank = severities.index(min(severities))
    return outcomes[rank] if len(set(severities)) == 1 else _naming_rank(outcomes[rank], rank, f"on rank {rank}, ")


def with_faulty_rank(outcome: Outcome, check: Callable[[Compiler | None], Outcome], compiler: Compiler) -> Outcome:
    """Find the rank from which a wrong gradient spread to the others, by compiling on one rank at a time."""
    accuracy = outcome.accuracy or Accuracy()
    if outcome.status != "mismatch" or accuracy.kind not in _AVERAGED_KINDS or accuracy.rank is not None:
        return outcome
    faulty = []
    for rank in range(rank_count() if rank_count() <= _MAX_RANKS_TRIED_ALONE else 0):
        if check(compiler if rank == own_rank() else None).status == "mismatch":
            faulty.append(rank)
        if len(faulty) > 1:
            return outcome
    return (
        _naming_rank(outcome, faulty[0], f"because of the code compiled on rank {faulty[0]}, ") if faulty else outcome
    )


def _naming_rank(outcome: Outcome, rank: int, prefix: str) -> Outcome:
    accuracy = (outcome.accuracy or Accuracy()).model_copy(update={"rank": rank})
    return outcome.model_copy(update={"detail": f"{prefix}{outcome.detail}", "accuracy": accuracy})


def _accepts(schedule: list[InputChange], case: Case, device: Device) -> bool:
    try:
        with phase("running the model eagerly", "eager_error"):
            build_workload(case, device).run_schedule(schedule[:2])
    except Aborted as failure:
        if failure.status != "eager_error":
            raise
        return False
    return True

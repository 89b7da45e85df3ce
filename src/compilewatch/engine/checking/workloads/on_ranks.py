"""Check a training step under `ddp` or `fsdp`. Each rank is compared with the same rank in eager."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.model_check import CONSTANT_OUTPUT
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads.preparation import prepared_to_compare
from compilewatch.engine.checking.workloads.shared_calls import SharedCalls, call_with_whole_gradients
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.ranks import from_every_rank, own_rank, rank_count
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.tensors import Function, with_default_float64

# DDP rebuilds its buckets after the first step, so the later ones run other code.
_CHANGING: list[InputChange] = ["same", "rolled", "rolled", "other"]
_UNCHANGING: list[InputChange] = ["same", "same", "same", "other"]
_WORST_FIRST = ("mismatch", "inconclusive", "pass")
_AVERAGED_KINDS = ("gradient", "bias", "trajectory", "nonfinite")  # one rank's fault of these kinds reaches all
_MAX_RANKS_TRIED_ALONE = 8


def check_on_ranks(model: Model, compiler: Compiler | None, run_step: Function) -> Verdict:
    """Return the verdict that all ranks agree on. A rank that has no compiler runs eagerly."""
    schedule = _CHANGING if _accepts(_CHANGING, model) else _UNCHANGING
    reuses_outputs = model.device.uses_cuda_graphs(model.variant)

    def calls(run: Function, compiler: Compiler | None = None, *, float64: bool = False) -> Iterator[Call]:
        workload = model.new_workload(compiler, float64=float64)
        for _ in workload.follow(schedule):
            yield call_with_whole_gradients(workload, partial(run, workload.step), reuses_outputs=reuses_outputs)

    with (
        prepared_to_compare(model, compiler, run_step, schedule) as prepared,
        SharedCalls(
            eager=partial(calls, lambda step: step()),
            float64=partial(calls, with_default_float64, float64=True),
            compiled=partial(calls, run_step, compiler),
        ) as shared,
    ):
        checker = AccuracyChecker(Subject(shared["eager"], shared["float64"], shared["compiled"], model.device))
        verdict = checker.check()
        if verdict.passed and schedule is _CHANGING and not checker.results_depend_on_inputs():
            verdict = verdict.doubted("constant_output", CONSTANT_OUTPUT)
    return agreed_verdict(prepared.with_caveats(verdict))


def agreed_verdict(own: Verdict) -> Verdict:
    """Return the worst verdict of all the ranks. If it is not that of every rank, it names the first that has it."""

    def severity(verdict: Verdict) -> tuple[int, int, bool]:
        step = verdict.call or 0 if verdict.status == "mismatch" else 0
        return _WORST_FIRST.index(verdict.status), step, verdict.kind in _AVERAGED_KINDS

    verdicts = from_every_rank(own)
    severities = [severity(each) for each in verdicts]
    rank = severities.index(min(severities))
    if len(set(severities)) == 1:
        return verdicts[rank]
    return replace(verdicts[rank], rank=rank).with_prefix(f"on rank {rank}")


def with_faulty_rank(verdict: Verdict, check: Callable[[Compiler | None], Verdict], compiler: Compiler) -> Verdict:
    """Find the rank from which a wrong gradient spread to the others, by compiling on one rank at a time."""
    if verdict.status != "mismatch" or verdict.kind not in _AVERAGED_KINDS or verdict.rank is not None:
        return verdict
    faulty = []
    for rank in range(rank_count() if rank_count() <= _MAX_RANKS_TRIED_ALONE else 0):
        if check(compiler if rank == own_rank() else None).status == "mismatch":
            faulty.append(rank)
        if len(faulty) > 1:
            return verdict
    if not faulty:
        return verdict
    return replace(verdict, rank=faulty[0]).with_prefix(f"because of the code compiled on rank {faulty[0]}")


def _accepts(schedule: list[InputChange], model: Model) -> bool:
    try:
        with phase("running the model eagerly", "eager_error"):
            model.new_workload().run_schedule(schedule[:2])
    except Aborted as failure:
        if failure.status != "eager_error":
            raise
        return False
    return True

"""Confirm a verdict with an eager run that no dispatch mode sees.

A replay is guarded by a dispatch mode. Under any such mode, some of torch's operators and gradient formulas take the
branch that they take when they are traced. A fault in that branch is then on both sides, and does not show.

The rule needs modes for its evidence. So where the unguarded run differs from the real call, the rule judges that run
against the guarded one, with which the real call has agreed.
"""

import contextlib

import torch

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.process.phases import is_out_of_memory
from compilewatch.engine.replay.foreign_operators import ForeignCalls
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.recording import Replay
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.replay.results import Results
from compilewatch.engine.tensors import storage_bytes
from compilewatch.engine.watch import noticeable
from compilewatch.engine.watch.backward_tap import BackwardTap, Gradients
from compilewatch.engine.watch.reference import EagerReference
from compilewatch.engine.watch.suspects import SuspectValues

_LEAST_ERROR = 0.01  # the two branches round differently, and the rule has measured only the guarded one's noise


def confirm_results(verdict: Verdict, reference: EagerReference, guarded: Replay, real: Results) -> Verdict:
    """Return the verdict to go by. `verdict` is the one on `real` against `guarded`."""
    if not reference.may_run_unguarded():
        return verdict
    with contextlib.suppress(CannotCheck):
        eager = reference.run(is_guarded=False)
        if eager.error:
            # What the real call has changed may make any further replay fail.
            is_evidence = verdict.passed and not is_out_of_memory(eager.error) and not reference.run().error
            return noticeable.raises_only_in_eager(eager.error) if is_evidence else verdict
        differing = noticeable.compare_values(eager, real).paths
        if not verdict.passed:
            is_about_a_tensor = torch.is_tensor(real.values().get(str(verdict.tensor)))
            return Verdict("pass") if is_about_a_tensor and not differing else verdict
        if differing:
            suspects = noticeable.compare_values(guarded, eager.results)
            return _if_clearly_wrong(reference.judge(suspects, guarded)) or verdict
    return verdict


def confirm_gradients(
    verdict: Verdict, reference: EagerReference, tap: BackwardTap, foreign_calls: ForeignCalls | None
) -> Verdict:
    """Return the verdict to go by. `verdict` is the one on the tap's gradients against a guarded replay's."""
    if not reference.may_run_unguarded():
        return verdict
    differing: Gradients = {}
    agreeing, memory = set[str](), MemoryLimit()

    def compare(path: str, eager: torch.Tensor) -> None:
        if path not in tap.outgoing:
            return
        suspects = SuspectValues()
        suspects.compare("gradient", path, eager, tap.outgoing[path])
        if suspects.paths:
            memory.reserve(storage_bytes(eager), eager.device)
            differing[path] = eager
        else:
            agreeing.add(f"{path}.grad")

    with contextlib.suppress(CannotCheck):
        reference.differentiate(tap, foreign_calls, compare, is_guarded=False)
        if not verdict.passed:
            return Verdict("pass") if verdict.tensor in agreeing and not differing else verdict
        if differing:
            swapped, _ = reference.judge_gradients(tap, tap.outgoing | differing, foreign_calls)
            return _if_clearly_wrong(swapped) or verdict
    return verdict


def _if_clearly_wrong(verdict: Verdict) -> Verdict | None:
    is_small = verdict.kind != "nonfinite" and verdict.error is not None and verdict.error < _LEAST_ERROR
    return None if verdict.passed or is_small else verdict

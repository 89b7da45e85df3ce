"""Set up a check that cannot change its mind about random numbers once it has begun."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from compilewatch.engine.checking.checker import USED_EAGER_RNG
from compilewatch.engine.checking.model_check import NOTHING_CAPTURED, CheckSetup, fail_on_overrun
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.internals import dynamo, inductor
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.process.phases import COMPILED_PHASE, phase
from compilewatch.engine.ranks import on_any_rank
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.tensors import Function


@dataclass(frozen=True)
class Prepared:
    is_random: bool
    graphs_before: int

    def with_caveats(self, verdict: Verdict) -> Verdict:
        """Return the verdict with what the user must know about how it was reached. Every rank must call this."""
        if not on_any_rank(dynamo.counts()["unique_graphs"] > self.graphs_before) and verdict.passed:
            return verdict.doubted("nothing_captured", NOTHING_CAPTURED)
        return verdict.with_warnings([USED_EAGER_RNG] if self.is_random else [])


@contextlib.contextmanager
def prepared_to_compare(
    model: Model, compiler: Compiler | None, run_step: Function, schedule: list[InputChange]
) -> Iterator[Prepared]:
    """Return a context in which compiled code draws eager's random numbers, if the model draws any."""
    eager = model.new_workload()
    with phase("running the first step eagerly", "eager_error"):
        before = model.device.rng_state()
        eager.step()
        prepared = Prepared(on_any_rank(model.device.rng_state() != before), dynamo.counts()["unique_graphs"])
    del eager

    def save_setup(*, uses_eager_rng: bool) -> None:
        if compiler:
            CheckSetup.save(model, compiler.folder, schedule, uses_eager_rng)

    save_setup(uses_eager_rng=False)
    with guarded_buffers(fail_on_overrun), contextlib.ExitStack() as on_exit:
        # The first compiled step is the one whose cost and code are stored, so it must be whole, and as users run it.
        if prepared.is_random or model.variant.compiled_optimizer:
            compiled = model.new_workload(compiler)
            with phase("running the first compiled step", "error", COMPILED_PHASE):
                seed_all(compiled.instance.settings.seed(1))
                run_step(compiled.step)
            del compiled
            torch.compiler.reset()
        if prepared.is_random:
            on_exit.enter_context(inductor.eager_random_numbers())
            save_setup(uses_eager_rng=True)
        yield prepared

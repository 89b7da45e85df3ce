"""Judge a graph's results when it may draw random numbers, by giving eager the same draws.

A difference is a fault only if the draws are known to be the same. An earlier call of the graph proves that, if it
agreed with eager and would not have with another seed. Until then, a second compile with eager's generator decides.
"""

from collections import Counter

import torch

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.inductor_draws import GraphDraws, States, are_same_states
from compilewatch.engine.replay.recording import Replay
from compilewatch.engine.replay.refusal import OtherDraws
from compilewatch.engine.replay.results import Results
from compilewatch.engine.replay.threads import another_thread_runs_users_code
from compilewatch.engine.watch.reference import EagerReference
from compilewatch.engine.watch.suspects import SuspectValues


class GraphRandomness:
    """What is known about the random numbers of one graph."""

    def __init__(self, graph: CapturedGraph | None) -> None:
        self._graph, self._is_inductor = graph, graph is not None and graph.backend == "inductor"
        self._second_opinion: Verdict | None = None
        self.draws: GraphDraws | None = None  # None if they are eager's
        self.is_random = self.is_proven = False
        self.keeps_stream = False  # True once it has left the generators as its eager run does

    def judge(
        self, reference: EagerReference, plain: Replay, real: Results, drawn: tuple[States, States]
    ) -> tuple[Replay, Verdict]:
        """Return the eager run to go by, and the verdict. `plain` has just run, with eager's own random numbers."""
        before, after = drawn
        eager_after = plain.random_state["torch"]
        self.keeps_stream = are_same_states(eager_after, after)
        # If only eager draws, either its numbers do not matter, or the compiled code has lost them.
        if are_same_states(eager_after, before) or are_same_states(after, before):
            return plain, reference.judge(reference.compare(plain, real), plain)
        self.is_random = True
        eager, suspects = self._closest_run(reference, plain, real, after)
        is_same_stream = not self._is_inductor and not self.draws and are_same_states(eager_after, after)
        verdict = reference.judge(suspects, eager)
        if verdict.status == "pass":
            self.is_proven = self.is_proven or is_same_stream or _depends_on_draws(reference, real)
        elif another_thread_runs_users_code():  # it may have drawn in between
            raise OtherDraws
        elif not (self.is_proven or is_same_stream):
            verdict = self._with_eagers_generator(reference) if self._is_inductor else Verdict("pass")
            if verdict.status == "pass":
                raise OtherDraws
        return eager, verdict

    def _closest_run(
        self, reference: EagerReference, plain: Replay, real: Results, after: States
    ) -> tuple[Replay, SuspectValues]:
        """Return the plain run or one with Inductor's numbers, whichever is nearer to the real call."""
        if self.is_proven and self.draws:
            reference.draws = [self.draws]
            return _run(reference, real)
        closest, suspects = plain, reference.compare(plain, real)
        # The results may agree while the gradients would not, as with a dropout before weights that start at zero.
        if self.is_proven or not (suspects.paths or self._is_inductor):
            return closest, suspects
        seeds, self.draws = self.draws.seeds if self.draws else Counter(), None
        for is_checkpointed in (True, False) if self._graph and self._graph.has_checkpoints else (False,):
            reference.draws = [GraphDraws(seeds, is_checkpointed)]
            imitation, its_suspects = _run(reference, real)
            if seeds != reference.handler.seeds_taken:  # all are drawn in one call, so their number matters to each
                seeds = reference.handler.seeds_taken
                reference.draws = [GraphDraws(seeds, is_checkpointed)]
                imitation, its_suspects = _run(reference, real)
            agrees = are_same_states(imitation.random_state["torch"], after) and not its_suspects.paths
            if seeds and (agrees or its_suspects.worst < suspects.worst):
                closest, suspects, [self.draws] = imitation, its_suspects, reference.draws
            if agrees:
                break
        reference.draws = [self.draws] if self.draws else []
        return closest, suspects

    def _with_eagers_generator(self, reference: EagerReference) -> Verdict:
        """Judge a second compile of the graph. A fault that has nothing to do with the random numbers is in both."""
        recording = reference.recording
        if self._second_opinion is None:
            self._second_opinion = Verdict("pass")
            if self._graph and recording.runs_only_torch:
                reference.draws = []
                compiled = recording.run_instead(self._graph.compile_with_eager_random)
                eager = reference.run()
                self._second_opinion = reference.judge(reference.compare(eager, compiled), eager)
        return self._second_opinion


def _run(reference: EagerReference, real: Results) -> tuple[Replay, SuspectValues]:
    if (eager := reference.run()).error:
        raise OtherDraws
    return eager, reference.compare(eager, real)


def _depends_on_draws(reference: EagerReference, real: Results) -> bool:
    """Return whether another seed would have shown. Integers could agree by chance, so they do not count."""
    reseeded = reference.run(other_seed=True)
    values = real.values()
    differing = (values.get(path) for path in reference.compare(reseeded, real).paths)
    return any(each is None or (torch.is_tensor(each) and each.is_floating_point()) for each in differing)

"""Give a call's replay the random numbers of the real call, and tell whether that has worked."""

from dataclasses import replace
from typing import Literal

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals.inductor_draws import GraphDraws, are_same_states
from compilewatch.engine.replay.generators import is_same_state, random_state
from compilewatch.engine.replay.recording import Replay
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.watch.functions import WatchedCall
from compilewatch.engine.watch.reference import EagerReference


def guess_draws(call: WatchedCall) -> list[GraphDraws]:
    """Return what the call will probably draw. A right guess saves a second replay after the real call."""
    return call.function.usual_draws.get(call.series, [])


class CallDraws:
    """Create it just after the real call."""

    def __init__(self, call: WatchedCall, reference: EagerReference) -> None:
        self._call, self._reference = call, reference
        self._before, self._after = reference.recording.random_state, random_state()

    def replace_guess(self) -> bool:
        """Give further replays the real call's draws. Return whether those so far have had them."""
        call = self._call
        guess, self._reference.draws = self._reference.draws, call.draws
        usual = call.function.usual_draws[call.series] = self._drawn_by_one_graph()
        return usual == guess if usual else not (guess or call.draws)

    def may_differ(self, eager: Replay, *, is_alone: bool) -> bool:
        """Return whether other random numbers could explain a difference from this replay."""
        if is_same_state("torch", eager.random_state, self._before):
            return False
        call = self._call
        # If every graph draws what it would in eager, only Dynamo can have moved the generator, and that is a fault.
        has_eagers_graphs = call.keeps_stream and not (call.draws or eager.asks_whether_compiled)
        ends_alike = is_same_state("torch", eager.random_state, self._after)
        has_same_draws = (ends_alike or has_eagers_graphs) and not call.has_unknown_draws
        return not (is_alone and (has_same_draws or is_same_state("torch", self._before, self._after)))

    def refusal_for_numpy(self, eager: Replay) -> CannotCheck | None:
        if not self._has_other_draws("numpy", eager) or is_same_state("torch", self._before, self._after):
            return None
        cure = "np.random.seed has no effect on it unless you set torch._dynamo.config.use_numpy_random_stream."
        return CannotCheck("it draws from NumPy's generator, which Dynamo replaces with torch's", cure)

    def python_mismatch(self, eager: Replay) -> Verdict | None:
        """Compare Python's generator, if eager has drawn from it. Dynamo promises the same draws, unlike Inductor."""
        if eager.asks_whether_compiled or not self._has_other_draws("python", eager):
            return None
        detail = "it leaves Python's random generator in another state than eager does"
        return Verdict("mismatch", detail, "mutation", tensor="random")

    def _has_other_draws(self, generator: Literal["python", "numpy"], eager: Replay) -> bool:
        return not any(is_same_state(generator, eager.random_state, each) for each in (self._before, self._after))

    def _drawn_by_one_graph(self) -> list[GraphDraws]:
        """If one graph has drawn all of the random numbers, return its draws in a form that fits a later call too."""
        draws, states = self._call.draws, (self._before["torch"], self._after["torch"])
        if len(draws) == 1 and draws[0].states and all(map(are_same_states, draws[0].states, states)):
            return [replace(draws[0], states=None)]
        return []

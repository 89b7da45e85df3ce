"""Find the passes, lowerings, decompositions or options of the compiler whose removal cures a fault."""

import contextlib
from collections.abc import Callable
from functools import partial

from compilewatch.contract.names import Layer
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import switches
from compilewatch.engine.internals.switches import Switch
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.search.trials import Search, Trials, smallest_subset

_MAX_SINGLE_TRIES = 8
# From the most specific answer to the least. With its lowerings off, Inductor runs the decomposed graph eagerly, so a
# decomposition is to blame only if that still fails. An option such as "do not vectorize" cures many different faults.
_KINDS_BY_LAYER: dict[Layer | None, tuple[str, ...]] = {
    None: ("pass", "rewrite", "lowering", "decomposition", "option"),
    "inductor": ("pass", "rewrite", "lowering", "decomposition", "option"),
    "decompositions": ("decomposition", "option"),
    "aot_autograd": ("option",),
}


class CulpritSearch:
    """`check(switches)` tries the fault with those off, and `compile_once` compiles it in a child process."""

    def __init__(
        self,
        trials: Trials,
        fault: Verdict,
        blame: Layer | None,
        check: Callable[[list[Switch]], Search[Verdict]],
        compile_once: Callable[[], object],
    ) -> None:
        self._trials, self._fault, self._check, self._compile_once = trials, fault, check, compile_once
        self._kinds_left = list(_KINDS_BY_LAYER.get(blame, ()))
        self._used: list[Switch] | None = None
        self._verdicts: dict[tuple[Switch, ...], Verdict] = {}

    def next_cure(self) -> Search[list[Switch] | None]:
        """Return the fewest switches of one kind that cure the fault. Each call goes on to the next kinds."""
        while self._kinds_left:
            if self._used is None:
                title, record = "list the compiler's parts", partial(_switches_used_by, self._compile_once)
                used = yield from self._trials.run(title, partial(record, runs_code=True))
                if isinstance(used, Verdict):  # the process died
                    used = yield from self._trials.run(title, partial(record, runs_code=False))
                self._used = used if isinstance(used, list) else switches.options()
            kind = self._kinds_left.pop(0)
            candidates = [each for each in self._used if kind == ("rewrite" if each.is_rewrite else each.kind)]
            if cure := (yield from self._cure_among(candidates)):
                return cure
        return None

    def _cure_among(self, candidates: list[Switch]) -> Search[list[Switch] | None]:
        if not candidates:
            return None
        if (yield from self._cures(candidates)):
            return (yield from smallest_subset(candidates, self._cures))
        if not self._verdicts[tuple(candidates)].shows(self._fault):  # one of them is something that must not be off
            for candidate in candidates[:_MAX_SINGLE_TRIES]:
                if (yield from self._cures([candidate])):
                    return [candidate]
        return None

    def _cures(self, candidates: list[Switch]) -> Search[bool]:
        if (key := tuple(candidates)) not in self._verdicts:
            self._verdicts[key] = yield from self._check(candidates)
        return self._verdicts[key].passed


def _switches_used_by(compile_once: Callable[[], object], *, runs_code: bool) -> list[Switch]:
    with switches.recording_switches(runs_code=runs_code) as used, contextlib.suppress(Aborted):
        compile_once()
    return [*dict.fromkeys(used), *switches.options()]

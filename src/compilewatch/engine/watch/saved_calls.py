"""Save each function's first failing call or, where that is not possible, its failing graph."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.process.phases import describe_error
from compilewatch.engine.replay.recording import Recording
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.scripts.earlier_calls import EarlierCall
from compilewatch.engine.scripts.saving import FailedCall, save_case
from compilewatch.engine.watch.functions import Finding, WatchedCall, WatchedFunction
from compilewatch.engine.watch.process_log import ProcessLog

_MAX_REMEMBERED = 8  # graphs of one function
_MAX_ATTEMPTS = 4


@dataclass
class _Saving:
    """How far one function is on the way to a saved call."""

    earlier: dict[CapturedGraph | None, list[EarlierCall]] = field(default_factory=dict)  # None is the function itself
    call_file: Path | None = None
    graph_file: Path | None = None
    attempts: int = 0
    reason: str = "neither the call nor its graph was recorded"
    first_call: int | None = None  # the number of the call with the first finding
    is_done: bool = False


class CallSaver:
    def __init__(self, log: ProcessLog) -> None:
        self._log = log
        self._savings: dict[WatchedFunction, _Saving] = {}

    def remember(self, call: WatchedCall, recording: Recording, graph: CapturedGraph | None) -> None:
        """Keep a small copy of the first and the latest call that compiled, since a later fault may need them."""
        earlier = self._savings.setdefault(call.function, _Saving()).earlier
        if call.has_compiled and (graph in earlier or graph is None or len(earlier) < _MAX_REMEMBERED):
            earlier[graph] = [*earlier.get(graph, [])[:1], EarlierCall(recording)]

    def save(self, call: WatchedCall, finding: Finding) -> None:
        """Save at once, because FSDP is about to free the weights, or an optimizer to change them."""
        function, is_graph = call.function, finding.graph is not None
        saving = self._savings.setdefault(function, _Saving())
        is_wanted = not (saving.is_done or saving.call_file or (is_graph and saving.graph_file))
        if finding.recording is None or not is_wanted or saving.attempts >= _MAX_ATTEMPTS:
            return
        saving.attempts += 1
        may_be_cached = function.has_cached_code and not finding.is_about_python
        failed = FailedCall(
            finding.kind,
            finding.recording,
            finding.graph,
            function.settings,
            place=function.place[1:],
            trains=finding.trains,
            gradients=finding.gradients,
            blamed=str(finding.subject) if isinstance(finding.subject, str) else None,
            earlier=[] if call.has_compiled and call.number == 1 else saving.earlier.get(finding.graph, []),
            # Inductor sets this variable itself, when it first uses its cache.
            cache=os.environ.get("TORCHINDUCTOR_CACHE_DIR") if may_be_cached else None,
        )
        try:
            file = save_case(self._log.new_folder(function.place[0]), failed)
        except (Exception, CannotCheck) as error:
            saving.reason = str(error) if isinstance(error, CannotCheck) else describe_error(error)
            function.needs_graph_checks |= not is_graph
        else:
            saving.call_file, saving.graph_file = (None, file) if is_graph else (file, saving.graph_file)

    def finish(self, call: WatchedCall) -> None:
        """Log what has been saved, once all of a call's findings are in. The function's own Python is preferred."""
        saving, place = self._savings.setdefault(call.function, _Saving()), call.function.place
        if saving.is_done:
            return
        is_first, saving.first_call = saving.first_call is None, saving.first_call or call.number
        if file := saving.call_file or saving.graph_file:
            if saving.graph_file and saving.call_file:
                shutil.rmtree(saving.graph_file.parent, ignore_errors=True)
            self._log.write("saved", place, call=saving.first_call, file=f"{file.parent.name}/{file.name}")
            saving.is_done, saving.earlier, call.function.needs_graph_checks = True, {}, False
        elif is_first:
            self._log.write("not saved", place, call=call.number, detail=saving.reason)

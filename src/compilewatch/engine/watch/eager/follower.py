"""See the targets' calls through Python's profiling hook.

Wrapping the functions would be noticed: by TorchScript, by pickle, and by every `is`. The hook changes nothing, and it
also shows whether a call did something that must not be done again.
"""

import atexit
import dis
import sys
import threading
import types
from dataclasses import dataclass, field
from typing import Any

import torch

from compilewatch.engine.internals import autograd, interception
from compilewatch.engine.internals.replay import custom_operator_called_by, special_context
from compilewatch.engine.internals.tracing import write_count
from compilewatch.engine.replay import native_code
from compilewatch.engine.tensors import tensors_in
from compilewatch.engine.watch.eager.checks import EagerChecks, FinishedCall, TargetFunction, Unwatched
from compilewatch.engine.watch.eager.input_kinds import InputKind, kind_of
from compilewatch.engine.watch.eager.targets import EagerCall, Targets, call_in
from compilewatch.engine.watch.process_log import Instructions
from compilewatch.engine.watch.reporter import Reporter

_RETURNS = {code for name, code in dis.opmap.items() if name in ("RETURN_VALUE", "RETURN_CONST")}
# What these modules do is not repeated: an import happens once, and a check runs in silence.
_NOT_REPEATED = ("importlib._bootstrap", "logging", "warnings")
_COMMUNICATING = ("torch.distributed._functional_collectives", "torch.distributed.tensor", "torch.distributed.fsdp")


@dataclass
class _RunningCall:
    frame: types.FrameType
    function: TargetFunction
    call: EagerCall
    kind: InputKind | None  # None if it is not due for a check
    writes: list[int]
    effect: str | None = None  # something that it did, and that cannot be undone
    outside_code: set[types.CodeType] = field(default_factory=set)  # the user's, beyond the targets' packages


class _ThreadState(threading.local):
    unfollowed: types.FrameType | None = None  # nothing is noted until this returns

    def __init__(self) -> None:
        self.running: list[_RunningCall] = []


def follow(instructions: Instructions, reporter: Reporter, unwatched: Unwatched) -> None:
    """Check the targets' calls from now on."""
    targets = Targets(instructions.compile)
    _Follower(targets, EagerChecks(targets, reporter, instructions.compile_seconds, unwatched), reporter).start()


class _Follower:
    def __init__(self, targets: Targets, checks: EagerChecks, reporter: Reporter) -> None:
        self._targets, self._checks, self._reporter = targets, checks, reporter
        self._thread = _ThreadState()
        self._functions: dict[int, types.FunctionType | None] = {}  # by the id of a code object, as hashing one is slow
        self._codes: list[types.CodeType] = []  # kept alive, so that no id is used twice

    def start(self) -> None:
        functions, thread, handle = self._functions, self._thread, interception.hidden_from_dynamo(self._on_event)

        def hook(frame: types.FrameType, event: str, argument: Any) -> None:
            # This runs for every call that the program makes, so most must end here.
            if thread.running or (event == "call" and functions.get(id(frame.f_code), True)):
                handle(frame, event, argument)

        interception.never_compile(hook)
        threading.setprofile(hook)
        sys.setprofile(hook)
        atexit.register(self._stop, hook, threading.get_ident())

    def _stop(self, hook: object, thread: int) -> None:
        if sys.getprofile() is not hook and threading.get_ident() == thread:
            self._reporter.log.write("hook lost", None)
        sys.setprofile(None)  # Python is about to take our modules apart

    def _on_event(self, frame: types.FrameType, event: str, argument: Any) -> None:
        thread = self._thread
        if thread.unfollowed:
            thread.unfollowed = None if event == "return" and frame is thread.unfollowed else thread.unfollowed
            return
        with self._reporter.own_faults():
            if event == "call":
                self._on_call(frame)
            elif event == "return" and frame is thread.running[-1].frame:
                self._on_return(thread.running.pop(), argument)
            elif event == "c_call" and not _is_harmless(argument):
                self._note_effect(f"it calls {native_code.name_of(argument)}(), whose effect cannot be undone")

    def _on_call(self, frame: types.FrameType) -> None:
        code, running = frame.f_code, self._thread.running
        if running:
            self._note_code(frame)
        if id(code) not in self._functions:
            self._codes.append(code)
            self._functions[id(code)] = None  # in case looking it up fails
            self._functions[id(code)] = self._targets.function_of(frame)
        if (original := self._functions[id(code)]) is None or special_context() or autograd.is_in_backward_pass():
            return
        call = call_in(frame, original)
        if (name := self._targets.name_of(original, call)) is None or torch.compiler.is_compiling():
            return
        function = self._checks.function(name, code)
        kind = kind_of(call) if self._checks.may_check(function) else None
        is_due = kind is not None and function.tried.wants(kind)
        if is_due or not function.computes:
            running.append(_RunningCall(frame, function, call, kind if is_due else None, _writes(call)))
        else:
            self._checks.count(function)

    def _on_return(self, running: _RunningCall, result: Any) -> None:
        frame, call = running.frame, running.call
        if frame.f_code.co_code[frame.f_lasti] not in _RETURNS:  # it raised
            return
        tensors, writes = tensors_in((call.args, call.kwargs, result)), _writes(call)
        has_results = tensors_in(result) or writes != running.writes or (writes and isinstance(result, float))
        if not has_results or any(each.is_meta for each in tensors):
            return
        self._checks.count(running.function)
        if running.kind and running.function.tried.wants(running.kind):  # it may have called itself
            finished = FinishedCall(running.function, call, running.kind, frame, running.effect, running.outside_code)
            self._checks.check(finished)

    def _note_code(self, frame: types.FrameType) -> None:
        module = str(frame.f_globals.get("__name__"))
        if module in _NOT_REPEATED:
            self._thread.unfollowed = frame
        elif module == "unittest.mock":
            self._note_effect("it calls a mock, which would count our calls too")
        elif module.startswith(_COMMUNICATING):
            self._note_effect("it may communicate with another rank")
        elif operator := custom_operator_called_by(frame):
            self._note_effect(f"it calls the custom operator {operator}, whose effect cannot be undone")
        elif module == "ctypes":
            self._note_effect("it calls a C library through ctypes, whose effect cannot be undone")
        elif self._targets.is_outside(frame):
            for each in self._thread.running:
                each.outside_code.add(frame.f_code)

    def _note_effect(self, effect: str) -> None:
        for each in self._thread.running:
            each.effect = each.effect or effect


def _is_harmless(function: Any) -> bool:
    is_printing = function.__self__ is sys.stdout or function.__self__ is sys.stderr
    return is_printing or native_code.is_harmless_function(function)


def _writes(call: EagerCall) -> list[int]:
    return [write_count(each) for each in tensors_in((call.args, call.kwargs))]

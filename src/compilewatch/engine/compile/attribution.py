"""Work out what caused one of Dynamo's events, and whose code that is."""

import re
from pathlib import Path
from traceback import FrameSummary

import torch

from compilewatch.engine.compile.causes import STANDARD_LIBRARY, BreakCause, RecompileCause
from compilewatch.engine.internals.dynamo import TraceEvent
from compilewatch.engine.internals.guards import FailedGuard
from compilewatch.engine.origins import Origin, origin_of_file, origin_of_module

_TORCH = f"{Path(torch.__file__).parent}/"
# These only pass a call on, or stand in for one of Python's builtins.
_PLUMBING = tuple(_TORCH + each for each in ("_dynamo/", "nn/modules/module.py", "utils/_contextlib.py", "_compile.py"))
_ON_THE_STACK = re.compile(r"\b___stack\d+\b")  # Dynamo's name for what an expression has computed before a break


def cause_of_break(event: TraceEvent) -> BreakCause:
    frames = _without_plumbing([*event.compiled_callers, *event.traced])
    users, below = _split_at_users_line(frames)
    callee = event.callees.get((frames[-1].filename, frames[-1].lineno)) if frames else None
    entry = event.callees.get((users.filename, users.lineno)) if users and below else None
    return BreakCause(
        kind=event.message.strip().partition("\n")[0].strip(),
        callee=callee and callee.name,
        callee_module=callee and callee.module,
        callee_is_users=bool(callee and callee.module and origin_of_module(callee.module) is Origin.USER),
        library=_library_of(below),
        entry=entry and entry.name,
        entry_module=entry and entry.module,
        has_users_line=users is not None,
    )


def cause_of_recompile(event: TraceEvent) -> RecompileCause:
    guard = event.guard or FailedGuard(event.message)
    inside = _without_plumbing(event.compiled_callers)
    users, below = _split_at_users_line([*inside, *_without_plumbing(guard.readers or event.traced)])
    outside = _without_plumbing(event.callers[: len(event.callers) - len(event.compiled_callers)])
    caller = next((each for each in reversed(outside) if origin_of_file(each.filename) is not Origin.FOUNDATION), None)
    is_called_by_user = caller is not None and origin_of_file(caller.filename) is Origin.USER
    holder = guard.holder_type or type(None)
    is_librarys = guard.holder_type is not None and origin_of_module(holder.__module__) is not Origin.USER
    is_inner_frame = any(origin_of_file(each.filename) is not Origin.FOUNDATION for each in inside)
    is_inner_frame |= event.traced[0].name.startswith("torch_dynamo_resume_in")
    return RecompileCause(
        kind=guard.kind,
        source=_readable(guard.source),
        part=guard.part,
        dimension=guard.dimension,
        was=guard.was,
        now=guard.now,
        holder=guard.holder and _readable(guard.holder),
        value_type=guard.value_type.__name__ if guard.value_type else None,
        holder_type=holder.__name__ if guard.holder_type else None,
        holder_library=holder.__module__.partition(".")[0] if is_librarys else None,
        holder_is_optimizer=issubclass(holder, torch.optim.Optimizer),
        module_id=guard.holder_id if issubclass(holder, torch.nn.Module) else None,
        library=_library_of(below),
        users_line=None if users is None else f"{users.filename}:{users.lineno}",
        is_users_argument=is_called_by_user and not is_inner_frame and guard.holder is None,
        follows_a_break=bool(_ON_THE_STACK.search(guard.source)),
        is_static=event.is_static,
    )


def _without_plumbing(frames: list[FrameSummary]) -> list[FrameSummary]:
    ours = f"{Path(__file__).parents[2]}/"
    return [each for each in frames if not each.filename.startswith((*_PLUMBING, ours, _TORCH + "_utils_internal.py"))]


def _split_at_users_line(frames: list[FrameSummary]) -> tuple[FrameSummary | None, list[FrameSummary]]:
    """Return the innermost of the user's frames, and those that it calls."""
    for index, frame in reversed(list(enumerate(frames))):
        if origin_of_file(frame.filename) is Origin.USER:
            return frame, frames[index + 1 :]
    return None, frames


def _library_of(frames: list[FrameSummary]) -> str | None:
    """Return the first installed package among the frames, which are not the user's."""
    for frame in frames:
        if origin_of_file(frame.filename) is Origin.LIBRARY:
            return re.split(r"(?:site|dist)-packages/", frame.filename)[-1].partition("/")[0].removesuffix(".py")
    if any(frame.filename.startswith(_TORCH) for frame in frames):
        return "torch"
    return STANDARD_LIBRARY if any(not frame.filename.startswith("<") for frame in frames) else None


def _readable(source: str) -> str:
    """Return one of Dynamo's names for a value as the user would write it."""
    source = re.sub(r"\._(?:modules|parameters|buffers)\['(\d+)'\]", r"[\1]", source)
    source = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", source)
    source = re.sub(r"\bG\['__import_(\w+)'\]", lambda found: found[1].replace("_dot_", "."), source)
    source = re.sub(r"\b[LG]\['(\w+)'\]|\bkwargs\['(\w+)'\]", lambda found: found[1] or found[2], source)
    return _ON_THE_STACK.sub("the result", source)

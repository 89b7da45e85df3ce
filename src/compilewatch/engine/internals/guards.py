"""Find out which of Dynamo's guards failed, and what it guards.

Dynamo reports a failure as the guard's code. Its `Guard` objects know more: their kind, the value's source, and the
lines that read it. Dynamo drops them after compiling, so those facts are kept with the compiled guards.
"""

import ast
import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from traceback import FrameSummary
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch._dynamo import guards

_MAX_VALUE_LENGTH = 100
_FACTS = "_compilewatch_guards"
# These guards are written in C++, and tell only in this form which of their parts failed.
_TENSOR_FAILURE = re.compile(
    r"tensor '(?P<source>.+)' (?P<part>[a-z_ ]+) mismatch"
    r"(?: at index (?P<index>\d+))?(?:\. expected (?P<was>.+), actual)?"
)
_GLOBAL_STATE_FAILURE = re.compile(r"GLOBAL_STATE changed: (?P<part>.+)")
_DICT_LENGTH_FAILURE = re.compile(r"len\((?P<source>.+)\) != (?P<was>\d+)")
_MISSING = object()


class _Guard(NamedTuple):
    kind: str
    source: str
    code: list[str]
    readers: list[FrameSummary]


@dataclass(frozen=True)
class FailedGuard:
    text: str  # as Dynamo logs it
    kind: str = ""  # the name of Dynamo's guard, such as EQUALS_MATCH
    source: str = ""  # the guarded value, as Python
    part: str | None = None  # of a tensor or of torch's global state, such as "size" or "grad_mode"
    dimension: int | None = None
    was: str | None = None
    now: str | None = None  # a size, a length or a plain value
    value_type: type | None = None
    holder: str | None = None  # the last object on the way to the value that is no list, tuple or dict
    holder_type: type | None = None
    holder_id: int | None = None
    readers: list[FrameSummary] = field(default_factory=list)  # the frames that first read it, innermost last


@contextlib.contextmanager
def following_guards(on_failure: Callable[[FailedGuard], None]) -> Iterator[None]:
    """Report the guard that failed in each earlier compile of a frame, before Dynamo compiles it again."""
    build, explain = guards.CheckFunctionManager.__init__, guards.get_guard_fail_reason

    def on_build(manager: Any, code: Any, output: Any, *args: Any, **kwargs: Any) -> None:
        build(manager, code, output, *args, **kwargs)
        with contextlib.suppress(Exception):  # the program goes on, and a recompile then has only Dynamo's text
            setattr(manager.guard_manager, _FACTS, [_facts_of(guard) for guard in output.guards])

    def on_explain(manager: Any, code: Any, variables: Any, *args: Any, **kwargs: Any) -> Any:
        reason = explain(manager, code, variables, *args, **kwargs)
        text = re.sub(r"^\S*\d+/\d+: ", "", str(reason))
        try:
            failed = _identify(text, manager, variables)
        except Exception:
            failed = FailedGuard(text)
        on_failure(failed)
        return reason

    with (
        patch.object(guards.CheckFunctionManager, "__init__", on_build),
        patch.object(guards, "get_guard_fail_reason", on_explain),
    ):
        yield


def _facts_of(guard: Any) -> _Guard:
    return _Guard(guard.create_fn_name(), guard.name or "", list(guard.code_list or []), guard.user_stack or [])


def _identify(text: str, manager: Any, variables: Any) -> FailedGuard:
    if isinstance(manager, guards.DeletedGuardManagerWrapper):  # an object that it guarded by its id has been freed
        return FailedGuard(text, "ID_MATCH")
    code = _without_comment(text)
    if state := _GLOBAL_STATE_FAILURE.match(code):
        return FailedGuard(text, "GLOBAL_STATE", part=state["part"])
    known: list[_Guard] = getattr(manager, _FACTS, [])
    scope = {**manager.closure_vars, **variables, "L": variables, "G": manager.global_scope["G"]}
    details: dict[str, Any]
    if tensor := _TENSOR_FAILURE.match(code):
        kind, source = "TENSOR_MATCH", tensor["source"]
        details = {"part": tensor["part"], "dimension": tensor["index"] and int(tensor["index"]), "was": tensor["was"]}
    elif length := _DICT_LENGTH_FAILURE.fullmatch(code):
        kind, source, details = "DICT_KEYS_MATCH", length["source"], {"was": length["was"]}
    elif (guard := _guard_with(code, known)) is None:
        return FailedGuard(text)
    elif (kind := guard.kind) == "SHAPE_ENV":
        source, details = _symbol_in(code)
    else:
        source, details = _plain(guard.source), {"was": _expected_by(code)}
    value = _evaluate(source, scope)
    if details.get("part") == "size" and isinstance(value, torch.Tensor):
        details["now"] = str(value.shape[details["dimension"]])
    elif isinstance(value, list | tuple | dict) and kind in ("SEQUENCE_LENGTH", "DICT_KEYS_MATCH"):
        details["now"] = str(len(value))
    elif isinstance(value, int | float | str | None):
        details["now"] = repr(value)[:_MAX_VALUE_LENGTH]
    readers = next((each.readers for each in known if each.readers and _plain(each.source) == source), [])
    value_type = None if value is _MISSING else type(value)
    return FailedGuard(text, kind, source, value_type=value_type, readers=readers, **details, **_holder(source, scope))


def _guard_with(code: str, known: list[_Guard]) -> _Guard | None:
    return next((guard for guard in known for each in guard.code if _without_comment(_plain(each)) == code), None)


def _without_comment(text: str) -> str:
    return text.partition("\n")[0].partition("  # ")[0].strip()


def _plain(code: str) -> str:
    return str(guards.strip_local_scope(code))


def _expected_by(code: str) -> str | None:
    with contextlib.suppress(SyntaxError):
        match ast.parse(code, mode="eval").body:
            case ast.Compare(ops=[ast.Eq() | ast.Is()], comparators=[expected]):
                return ast.unparse(expected)
    return None


def _symbol_in(code: str) -> tuple[str, dict[str, Any]]:
    """Return the first size or number in a condition on dynamic values."""
    tree = ast.parse(code, mode="eval").body
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ast.Call(ast.Attribute(tensor, "size" | "stride" as part)), ast.Constant(index)):
                return ast.unparse(tensor), {"part": part, "dimension": index}
            case ast.Call(ast.Name("___as_tensor"), [number]):
                return ast.unparse(number), {"was": _expected_by(code)}
    number = next(node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute | ast.Subscript))
    return ast.unparse(number), {"was": _expected_by(code)}


def _holder(source: str, scope: dict[str, Any]) -> dict[str, Any]:
    node = ast.parse(source, mode="eval").body
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
        holder = _evaluate(ast.unparse(node), scope)
        if holder is not _MISSING and not isinstance(holder, list | tuple | dict | torch.Tensor):
            return {"holder": ast.unparse(node), "holder_type": type(holder), "holder_id": id(holder)}
    return {}


def _evaluate(source: str, scope: dict[str, Any]) -> Any:
    """Read a value as its guard has just done."""
    try:
        return eval(source, scope)
    except Exception:
        return _MISSING

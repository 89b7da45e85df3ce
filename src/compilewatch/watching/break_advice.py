"""Choose the cure for a graph break, by torch's kind of break, the function that was called, and whose line it is."""

from compilewatch.engine.compile.causes import STANDARD_LIBRARY, BreakCause
from compilewatch.watching.cures import Cure

# The keys are values of `gb_type` in torch/_dynamo/graph_break_registry.json.
SETTINGS = {
    "Unsupported Tensor.item() call with capture_scalar_outputs=False": Cure.SCALARS,
    "Dynamic shape operator": Cure.DYNAMIC_SHAPES,
    "Attempted to wrap RNN, GRU, or LSTM": Cure.RNN,
}
EDITS = {
    "Data-dependent branching": Cure.BRANCH,
    "Data dependent operator": Cure.READ_LATER,
    "Tensor.tolist() with non-integer tensor": Cure.READ_LATER,
    "Attempted to use `torch.nn.functional.one_hot` with data-dependent output shape": Cure.NUM_CLASSES,
    "Unsupported context manager": Cure.MOVE_WITH,
    "Unsupported Tensor.backward() call": Cure.BACKWARD,
}
REQUESTS = {
    "Call to `torch._dynamo.graph_break()`": "the call of graph_break()",
    "Skip calling `torch.compiler.disable()`d function": "torch.compiler.disable",
    "Skip inlining `torch.compiler.disable()`d function": "torch.compiler.disable",
}
SKIPPED_CALLS = {
    "Attempted to call function marked as skipped",
    "Attempted to inline function marked as skipped",
    "Attempted to inline function marked as skipped (SkipFunctionVariable)",
    "Unsupported function call",
    "Unsupported function call (delayed)",
}
OTHER_CALLS = {
    "Failed to trace builtin operator",
    "Unsupported method call",
    "Call to a time function",
    "Dynamic shape operator (no meta kernel)",
}
RECOMPILE_LIMIT = "Dynamo recompile limit exceeded"
_PRINTERS = {"print", "warnings.warn"}


def explain_break(cause: BreakCause, reason: str) -> str:
    """Return Dynamo's reason, with the function that it concerns and the library that it is in."""
    names_a_call = cause.callee and cause.kind in {*SKIPPED_CALLS, *OTHER_CALLS, *REQUESTS}
    callee = f": {_callee(cause)}" if names_a_call and cause.callee != "graph_break" else ""
    return reason + callee + (f", in {cause.library}" if cause.library else "")


def cure_for_break(cause: BreakCause) -> str | None:
    cure = _choose(cause)
    is_in_callee = cause.library is None  # the user's line calls a function that a library has disabled
    return cure and cure.value.format(
        method=cause.callee,
        function=_callee(cause),
        callee=_name(cause.entry, cause.entry_module) if cause.library else _callee(cause),
        request=REQUESTS.get(cause.kind),
        library=str(cause.callee_module).partition(".")[0] if is_in_callee else cause.library,
        entry=_callee(cause) if is_in_callee else _name(cause.entry or "its function", cause.entry_module),
    )


def cure_for_skipped_frame(cause: BreakCause) -> str | None:
    if cause.kind == RECOMPILE_LIMIT:  # its recompiles have the cure
        return None
    return Cure.LIBRARY_FUNCTION.value.format(library=cause.library) if cause.library else Cure.REMOVE_BREAK.value


def _choose(cause: BreakCause) -> Cure | None:
    if any(f"{module}.".startswith("torch.optim.") for module in (cause.callee_module, cause.entry_module)):
        return Cure.OPTIMIZER
    if cause.callee_module == "torch.nn.modules.rnn" and cause.kind in SKIPPED_CALLS:
        return Cure.RNN
    if cause.callee_module == "logging" and str(cause.callee).startswith("Logger."):
        return Cure.LOGGER
    if cause.kind in SETTINGS:
        return SETTINGS[cause.kind]
    if cause.kind in SKIPPED_CALLS | OTHER_CALLS and _callee(cause) in _PRINTERS and not cause.library:
        return Cure.PRINT
    if cause.library == STANDARD_LIBRARY and cause.entry:
        return Cure.MOVE_CALL
    if cause.library:
        return Cure.MOVE_LIBRARY_CALL if cause.has_users_line else Cure.LIBRARY_BREAK
    if not cause.has_users_line:
        return None
    if cause.kind in REQUESTS:
        is_users = cause.callee_is_users or cause.callee in (None, "graph_break")
        return Cure.ASKED_FOR if is_users else Cure.MOVE_LIBRARY_CALL
    if cause.kind in EDITS:
        return EDITS[cause.kind]
    if cause.callee and cause.kind in SKIPPED_CALLS | OTHER_CALLS:
        is_function = "." not in cause.callee
        return Cure.CUSTOM_OP if cause.kind in SKIPPED_CALLS and is_function else Cure.MOVE_CALL
    return None


def _callee(cause: BreakCause) -> str:
    return _name(cause.callee, cause.callee_module)


def _name(function: str | None, module: str | None) -> str:
    """Return a function's name with its module's. A method's has its class already."""
    if "." in str(function) or module in (None, "builtins", "__main__"):
        return str(function).rpartition("<locals>.")[2]
    return f"{str(module).lstrip('_')}.{function}"

"""Choose the cure for a recompile, by the kind of guard that failed, how often it did, and whose value it guards."""

from dataclasses import asdict

from compilewatch.engine.compile.causes import RecompileCause
from compilewatch.watching.cures import Cure

# Dynamo's kinds of guard, by what they compare. They are the methods of its GuardBuilder.
VALUE_GUARDS = {"EQUALS_MATCH", "CONSTANT_MATCH", "BOOL_MATCH", "NONE_MATCH", "SHAPE_ENV"}
LENGTH_GUARDS = {"SEQUENCE_LENGTH", "DICT_KEYS_MATCH", "TUPLE_ITERATOR_LEN"}
IDENTITY_GUARDS = {"ID_MATCH", "FUNCTION_MATCH", "CLOSURE_MATCH", "CLASS_MATCH", "NN_MODULE", "TYPE_MATCH"}
PRESENCE_GUARDS = {"HASATTR", "NOT_PRESENT_IN_GENERIC_DICT", "DICT_CONTAINS", "DICT_NOT_CONTAINS"}
_TENSOR_PARTS = {
    "rank": "number of dimensions",
    "stride": "strides",
    "dtype": "dtype",
    "requires_grad": "requires_grad",
    "dispatch key set": "device, inference mode or autocast",
}


def explain_recompile(cause: RecompileCause, guard: str) -> str:
    """Return what changed, in plain words."""
    source = cause.source
    if cause.kind == "GLOBAL_STATE":
        is_grad_mode = cause.part == "grad_mode"
        return "gradients were turned on or off" if is_grad_mode else f"torch's global setting {cause.part} changed"
    if cause.part == "size" and cause.was:
        return f"dimension {cause.dimension} of {source} changed from {cause.was} to {cause.now}"
    if cause.part == "size":
        return f"dimension {cause.dimension} of {source} became {cause.now}, but it was compiled for {guard}"
    if cause.part in _TENSOR_PARTS:
        return f"the {_TENSOR_PARTS[cause.part]} of {source} changed"
    if cause.module_id and source.endswith(".training"):
        return f"{cause.holder} went from train() to eval(), or back"
    if cause.kind in VALUE_GUARDS and cause.was:
        what = "the Python number " if _is_number(cause) and not cause.follows_a_break else ""
        return f"{what}{source} is no longer {cause.was}"
    if cause.kind in LENGTH_GUARDS:
        is_resized = cause.was and cause.now and cause.was.isdecimal()
        change = f"length of {source} changed from {cause.was} to {cause.now}"
        return f"the {change}" if is_resized else f"the length or the keys of {source} changed"
    if cause.kind in IDENTITY_GUARDS:
        return f"{source or 'an object that it uses'} is a different object or type"
    return f"this guard failed: {guard}"


def cure_for_recompile(cause: RecompileCause, all_causes: list[RecompileCause]) -> str | None:
    """`all_causes` has one entry for each recompile of the same frame."""
    cure = _choose(cause, [each for each in all_causes if subject_of(each) == subject_of(cause)])
    words = {"source": cause.source or "the object", "what": _TENSOR_PARTS.get(cause.part or "")}
    return cure and cure.value.format_map(asdict(cause) | words | {"library": cause.holder_library or cause.library})


def subject_of(cause: RecompileCause) -> tuple[object, ...]:
    """Return what changed. Recompiles with one subject have one cause."""
    return cause.source, cause.part, cause.dimension if cause.part == "size" else None


def _choose(cause: RecompileCause, alike: list[RecompileCause]) -> Cure | None:
    if not cause.kind:
        return None
    is_switch = cause.value_type == "bool" or cause.part == "requires_grad" or cause.kind in PRESENCE_GUARDS
    if is_switch or cause.kind == "GLOBAL_STATE":
        return Cure.SWITCH
    if cause.is_static and (cause.part == "size" or (cause.value_type == "int" and not cause.module_id)):
        return Cure.NOT_STATIC
    if cause.part == "size":
        return _for_a_size(cause, alike)
    if cause.holder_is_optimizer and cause.source.endswith("['lr']"):
        return Cure.TENSOR_LR
    if len(alike) == 1:
        return Cure.ONCE
    if cause.now and len({value for each in alike for value in (each.was, each.now)}) <= 2:
        return Cure.SWITCH
    if cause.follows_a_break:
        return Cure.AFTER_BREAK
    if len({each.module_id for each in alike}) == len(alike) and cause.module_id:
        return Cure.PER_MODULE
    if cause.holder_library == "torch" and cause.module_id and cause.kind in VALUE_GUARDS:
        return Cure.FEW_VALUES  # torch's layers do not change their own settings
    if cause.library and not cause.is_users_argument and (cause.holder_library or not cause.holder):
        return _for_a_librarys_value(cause)
    if cause.part in _TENSOR_PARTS:
        return Cure.CONTIGUOUS if cause.part == "stride" else Cure.SAME_LAYOUT
    if cause.kind in VALUE_GUARDS:
        return Cure.AS_TENSOR if _is_number(cause) else Cure.FEW_VALUES
    if cause.kind in LENGTH_GUARDS:
        return Cure.FIXED_LENGTH
    return Cure.CREATE_ONCE if cause.kind in IDENTITY_GUARDS else None


def _for_a_size(cause: RecompileCause, alike: list[RecompileCause]) -> Cure:
    """Dynamo makes a size dynamic when it first changes, unless it is 0 or 1 or the code needs its value."""
    if cause.value_type == "Parameter":
        return Cure.PER_MODULE
    if sum(each.now not in ("0", "1") for each in alike) > 1:
        return Cure.PAD
    if cause.now in ("0", "1"):
        return Cure.SIZE_ONE
    if cause.was is None:  # it was dynamic already, within some bounds
        return Cure.ONCE
    return Cure.MARK_DYNAMIC if cause.is_users_argument and cause.was not in ("0", "1") else Cure.NOW_DYNAMIC


def _for_a_librarys_value(cause: RecompileCause) -> Cure:
    if cause.holder_library and cause.holder_library != "torch" and cause.users_line and cause.holder != "self":
        return Cure.MOVE_OBJECT
    return Cure.MODULE_INTEGER if cause.module_id and cause.value_type == "int" else Cure.LIBRARY_VALUE


def _is_number(cause: RecompileCause) -> bool:
    return cause.value_type in ("int", "float", "float64")

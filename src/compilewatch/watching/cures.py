"""All the advice that is given on graph breaks and recompiles. tests/watching/test_advice.py applies each one."""

from enum import Enum

_CONFIG = "torch._dynamo.config"
_INNER = "such as by compiling only the inner model"


class Cure(Enum):
    """A value is filled in from the fields of a `BreakCause` or a `RecompileCause`."""

    # For graph breaks. These ask for an edit of the line with the break, so it must be the user's.
    BRANCH = (
        "Replace the `if` or `while` on a tensor's value with torch.where or torch.cond. If it only looks for an "
        "error, move it out of the compiled code."
    )
    READ_LATER = "This reads a tensor's values into Python. Return the tensor, and read it outside the compiled code."
    NUM_CLASSES = "Pass num_classes to one_hot."
    MOVE_CALL = "Dynamo cannot trace {callee}. Move the call out of the compiled code."
    CUSTOM_OP = MOVE_CALL + " If it computes on tensors, you can wrap it with torch.library.custom_op instead."
    PRINT = (
        f"Move the call out of the compiled code. Or call {_CONFIG}.reorderable_logging_functions.add({{function}}), "
        "and give it only tensors and constants: no f-string and no keyword."
    )
    MOVE_WITH = "Move the `with` block out of the compiled function, around its call."
    ASKED_FOR = "Nothing needs doing if you want this break: your code asks for it. Otherwise remove {request}."
    BACKWARD = (
        "Nothing needs doing: the backward pass of compiled code is compiled anyway. To have no break, call "
        "backward() outside the compiled function."
    )
    OPTIMIZER = (
        "Nothing needs doing: torch.optim breaks the graph on purpose. To have no break, call the optimizer outside "
        "the compiled function."
    )
    # These are settings, so they work in a library too.
    SCALARS = f"Set {_CONFIG}.capture_scalar_outputs = True. That helps unless the code then branches on the number."
    DYNAMIC_SHAPES = (
        f"The result's shape depends on a tensor's values. Set {_CONFIG}.capture_dynamic_output_shape_ops = True."
    )
    LOGGER = f"To drop these messages in compiled code, call {_CONFIG}.ignore_logger_methods.add(logging.{{method}})."
    RNN = f"Dynamo leaves RNN, GRU and LSTM to eager. To trace them, set {_CONFIG}.allow_rnn = True."
    # These are for a break in code that is not the user's.
    MOVE_LIBRARY_CALL = (
        f"This is inside {{library}}. Move the call of {{entry}} out of the compiled code, {_INNER}. If that call is "
        "the model, leave it: the code around the break is still compiled."
    )
    LIBRARY_BREAK = "Nothing in your code causes this: it is inside {library}. The code around it is still compiled."
    # For a function that Dynamo leaves to eager.
    REMOVE_BREAK = (
        "Dynamo could not resume after this function's graph break, as in a loop, a `try` or a `with`. So it compiles "
        "only what the function calls. Remove that break."
    )
    LIBRARY_FUNCTION = "Nothing in your code causes this: the function is {library}'s. What it calls is still compiled."
    NO_GRAPH = "Remove its graph breaks. After one, Dynamo leaves torch's own modules to eager."

    # For recompiles.
    SWITCH = "Nothing needs doing: there is now a compile for either case, and both are kept."
    NOW_DYNAMIC = "Nothing needs doing: Dynamo has now compiled it for any value."
    MARK_DYNAMIC = (
        NOW_DYNAMIC
        + " To save this compile, call torch._dynamo.mark_dynamic({source}, {dimension}) before the first call."
    )
    SIZE_ONE = "Nothing needs doing: sizes 0 and 1 always get a compile of their own."
    ONCE = "Nothing needs doing: this happened only once."
    AFTER_BREAK = "The graph break on this line gives a new Python value in each call. Remove that break."
    NOT_STATIC = "Remove dynamic=False from torch.compile."
    PAD = "The code depends on the exact size, so it cannot be dynamic. Pad the inputs to one size, or to a few."
    SAME_LAYOUT = "Give {source} the same {what} in every call."
    CONTIGUOUS = "Call .contiguous() on {source} before it goes into the compiled code."
    TENSOR_LR = "Give the optimizer a tensor, as in lr=torch.tensor(0.01). Schedulers update that in place."
    MODULE_INTEGER = (
        f"Dynamo takes a module's integers for constants. Set {_CONFIG}.allow_unspec_int_on_nn_module = True."
    )
    AS_TENSOR = (
        "Keep {source} in a tensor, and update that in place. If it decides a branch or a loop, decide that outside "
        "the compiled code."
    )
    FIXED_LENGTH = "Keep the length of {source} fixed: add to it outside the compiled code, or pass one padded tensor."
    FEW_VALUES = (
        "Each value of {source} gets its own compile. Use it outside the compiled code, or keep to a few values."
    )
    CREATE_ONCE = "Create {source} once, and use the same one in every call."
    MOVE_OBJECT = (
        "This is the state of {holder}, a {holder_type} from {holder_library}. Move its call, at {users_line}, out of "
        f"the compiled code, {_INNER}."
    )
    PER_MODULE = (
        "Each module has its own value, and so its own compile. Nothing needs doing while there are fewer of them "
        f"than {_CONFIG}.recompile_limit. Otherwise raise that."
    )
    RAISE_LIMIT = f"If there are only a few more cases, raise {_CONFIG}.recompile_limit to cover them."
    LIBRARY_VALUE = "It is {library} that reads this value, and not your code. " + RAISE_LIMIT


def asks_nothing(cure: str) -> bool:
    """Return whether a cure, as it was stored, only says why the user can leave things as they are."""
    return cure.startswith("Nothing ")

"""What is known of the cause of a graph break or a recompile. The host reads these too, so they need no torch."""

from dataclasses import dataclass

STANDARD_LIBRARY = "Python's library"


@dataclass(frozen=True)
class BreakCause:
    kind: str  # torch's `gb_type`
    callee: str | None = None  # what the line with the break calls
    callee_module: str | None = None
    callee_is_users: bool = False
    library: str | None = None  # the package that has the line with the break, if that is not the user's
    entry: str | None = None  # the library's function that the user's line calls
    entry_module: str | None = None
    has_users_line: bool = False  # whether the compiled code reaches the break through a line of the user's


@dataclass(frozen=True)
class RecompileCause:
    """The first seven fields are those of a `FailedGuard`."""

    kind: str
    source: str = ""
    part: str | None = None
    dimension: int | None = None
    was: str | None = None
    now: str | None = None
    holder: str | None = None
    value_type: str | None = None
    holder_type: str | None = None
    holder_library: str | None = None  # the package that defines the holder's class, if that is not the user's
    holder_is_optimizer: bool = False
    module_id: int | None = None  # the holder's, if it is an nn.Module
    library: str | None = None  # the package that reads the value, if the user's code does not
    users_line: str | None = None  # the user's compiled line that leads there, as FILE:LINE
    is_users_argument: bool = False  # whether the user's own code passes the value to the compiled function
    follows_a_break: bool = False  # whether it is the result of the call at which the graph broke
    is_static: bool = False  # whether it was compiled with dynamic=False

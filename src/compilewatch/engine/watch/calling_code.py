"""Tell from the code that made a call whether it depends on a difference that harms few programs."""

import ast
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from compilewatch.engine.origins import Origin, origin_of_file

_Classes = tuple[type[BaseException], ...]


class _Handler(NamedTuple):
    catches: _Classes
    effect: object  # equal for two handlers that do the same
    goes_on: bool = True  # False if it raises or exits


def is_handled_otherwise(in_eager: Exception, real: Exception) -> bool:
    """Return whether the callers would catch eager's exception, and do something else with the real one."""
    expected, actual = _handlers_of(in_eager, real)
    return expected is not None and (actual is None or actual.effect != expected.effect)


def goes_on_after(error: Exception) -> bool:
    [handler] = _handlers_of(error)
    return handler is not None and handler.goes_on


def reads_in_memory_order() -> bool:
    """Return whether it may get other values from a tensor with other strides. Most uses would raise instead."""
    return any("as_strided" in frame.f_code.co_names for frame in _callers(Origin.USER))


def _handlers_of(*errors: Exception) -> list[_Handler | None]:
    handlers = [each for frame in _callers(Origin.USER, Origin.LIBRARY) for each in _handlers_around(frame)]
    return [next((each for each in handlers if isinstance(error, each.catches)), None) for error in errors]


def _callers(*origins: Origin) -> Iterator[FrameType]:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return (frame for frame in frames if origin_of_file(frame.f_code.co_filename) in origins)


def _handlers_around(frame: FrameType) -> Iterator[_Handler]:
    """Yield the handlers that an exception from a frame's present line would meet, in that order."""
    for block in reversed(_blocks_around(frame)):
        if isinstance(block, ast.Try):
            for handler in block.handlers:
                if not _passes_on(handler):
                    classes = _exception_classes(handler.type, frame) if handler.type else (BaseException,)
                    yield _Handler(classes, (block, *map(ast.dump, handler.body)), not _stops(handler.body[-1]))
        else:  # as in `with suppress(KeyError)` or `with pytest.raises(KeyError)`
            for call in (item.context_expr for item in reversed(block.items)):
                if isinstance(call, ast.Call):
                    yield _Handler(_exception_classes(ast.Tuple(call.args), frame), call)


def _passes_on(handler: ast.ExceptHandler) -> bool:
    """Return whether a handler ends by raising the same exception again."""
    last = handler.body[-1]
    return isinstance(last, ast.Raise) and (last.exc is None or ast.unparse(last.exc) == handler.name)


def _stops(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return ast.unparse(statement.value.func).endswith("exit")
    return isinstance(statement, ast.Raise)


def _blocks_around(frame: FrameType) -> list[ast.Try | ast.With]:
    """Return the frame's own `try` and `with` statements whose body it is in, outermost first."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:  # the file has been edited since
        return []
    blocks = (node for node in ast.walk(tree) if isinstance(node, ast.Try | ast.With))
    own = (each for each in blocks if each.lineno >= frame.f_code.co_firstlineno)
    return [each for each in own if each.body[0].lineno <= frame.f_lineno <= (each.body[-1].end_lineno or 0)]


def _exception_classes(node: ast.expr, frame: FrameType) -> _Classes:
    if isinstance(node, ast.Tuple):
        return tuple(each for item in node.elts for each in _exception_classes(item, frame))
    named = value if type(value := _look_up(node, frame)) is tuple else (value,)
    return tuple(each for each in named if isinstance(each, type) and issubclass(each, BaseException))


def _look_up(node: ast.expr, frame: FrameType) -> Any:
    """Return what a dotted name means, or None. This runs none of the program's code."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_look_up(node.value, frame), node.attr, None)
    if not isinstance(node, ast.Name):
        return None
    # Reading `f_locals` would keep the frame's tensors alive, so a local name is not looked up.
    return frame.f_globals.get(node.id, frame.f_builtins.get(node.id))

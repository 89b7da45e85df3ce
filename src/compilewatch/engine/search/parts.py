"""The parts of a model that can be run eagerly: an expression or a statement, a module, or a library's function."""

import ast
import functools
import linecache
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from compilewatch.engine.graphs.graph import Frame, Step
from compilewatch.engine.internals.tracing import Span
from compilewatch.engine.origins import Origin, origin_of_file

_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)


@dataclass(frozen=True)
class Part:
    kind: Literal["line", "module", "function"]
    name: str  # a file, a module's path, or "python.module:qualified.name"
    span: Span | None = None  # in `file`
    file: str | None = None
    without_arguments: bool = False  # for a call: whether its arguments are still computed by compiled code

    def __str__(self) -> str:
        return f"{self.name}:{self.span[0]}" if self.span and self.kind == "line" else f"{self.kind} {self.name}"

    def covers(self, step: Step) -> bool:
        """Return whether the step runs inside this part."""
        if self.span is None:
            return f"{step.module}.".startswith(f"{self.name}.")
        inside = [frame for frame in step.frames if frame.file == self.file and _contains(self.span, frame)]
        if self.without_arguments:  # only the call itself ends at its closing parenthesis
            return any(frame.span and frame.span[2:] == self.span[2:] for frame in inside)
        return bool(inside)


def parts_around(step: Step, editable: Collection[str]) -> list[Part]:
    """Return the parts that hold a step: the module first, then from the inside out. Only some files can be edited."""
    parts = [Part("module", step.module)] if step.module else []
    for frame in reversed(step.frames):
        if frame.file in editable:
            if isinstance(expression := _expression_at(frame), ast.Call):
                parts.append(Part("line", frame.file, span_of(expression), frame.file, without_arguments=True))
            nodes = filter(None, [expression, _statement_at(frame)])
            parts += [Part("line", frame.file, span_of(node), frame.file) for node in nodes]
            break
        if frame is step.place and origin_of_file(frame.file) is Origin.LIBRARY:
            parts += filter(None, [_function_at(frame)])
    return list(dict.fromkeys(parts))


def separate_part_around(step: Step, editable: Collection[str]) -> Part | None:
    """Return a narrow part around a step that overlaps no other step's in the source, so that they can be combined."""
    place = step.place
    if place and place.file in editable and (statement := _statement_at(place)):
        return Part("line", place.file, span_of(statement), place.file)
    return next((part for part in parts_around(step, ())), None)


def span_of(node: ast.AST) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset  # type: ignore[attr-defined]


@functools.cache
def _tree(file: str) -> ast.Module:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):  # the file was changed after it was imported
        return ast.Module([], [])


def _contains(span: Span, frame: Frame) -> bool:
    if frame.span is None:
        return span[0] <= frame.line <= span[2]
    return span[:2] <= frame.span[:2] and frame.span[2:] <= span[2:]


def _nodes_around(frame: Frame) -> list[ast.AST]:
    """Return the statements and expressions that hold what a frame was running, innermost last."""
    nodes = (node for node in ast.walk(_tree(frame.file)) if isinstance(node, ast.stmt | ast.expr))
    return [node for node in nodes if _contains(span_of(node), frame)]


def _expression_at(frame: Frame) -> ast.AST | None:
    innermost = next(reversed(_nodes_around(frame)), None) if frame.span else None
    is_value = isinstance(innermost, ast.expr) and not isinstance(getattr(innermost, "ctx", None), ast.Store)
    return innermost if is_value else None


def _statement_at(frame: Frame) -> ast.AST | None:
    """Return the statement that a frame was running, or only its value if it does no more than name or return that."""
    statement = next((node for node in reversed(_nodes_around(frame)) if isinstance(node, ast.stmt)), None)
    if not isinstance(statement, _SIMPLE_STATEMENTS):
        return None
    writes = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
    changes_object = isinstance(statement, ast.AugAssign) or any(isinstance(node, ast.Subscript) for node in writes)
    return statement if changes_object else statement.value


def _function_at(frame: Frame) -> Part | None:
    """Return the function or method that a frame is in. One that is defined inside another has no name to replace."""
    names = []
    for node in _nodes_around(frame):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names.append(node.name)
        if isinstance(node, ast.FunctionDef) and frame.python_module:
            return Part("function", f"{frame.python_module}:{'.'.join(names)}", span_of(node), frame.file)
    return None

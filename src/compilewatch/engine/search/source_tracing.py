"""Make a graph from the user's source instead of from Dynamo's graphs, by noting each expression as eager runs it.

This is for faults of Dynamo itself. Its graph is then already wrong, or the fault lies between two of its graphs.
"""

import ast
import builtins
import contextlib
import copy
import re
import sys
import weakref
from pathlib import Path
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from compilewatch.engine.graphs.graph import Frame, Graph, Step
from compilewatch.engine.graphs.printing import Unprintable, function_name, literal
from compilewatch.engine.graphs.values import ValueLog, address
from compilewatch.engine.internals.tracing import write_count
from compilewatch.engine.scripts.model_script import ModelScript
from compilewatch.engine.search.parts import span_of
from compilewatch.engine.seeds import seed_all

NOTE = "compilewatch_note"  # the builtin that the edited source calls
_NOTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare)
_SPELLED_OUT = (ast.Constant, ast.Tuple, ast.List, ast.Slice, ast.Starred)  # written as part of the step that uses them
_OPERATOR_NAMES = {ast.Mult: "mul", ast.Subscript: "getitem", ast.Assign: "setitem", ast.USub: "neg"}


def trace_source(script: ModelScript, failed: int | None, folder: Path) -> Graph:
    """Return the steps of the call that failed, or else of the last call."""
    editor = NoteEverything()
    model = script.write_model_file(
        folder / "m.py", {file: editor.edit(file, text) for file, text in script.texts.items()}
    )
    vars(builtins)[NOTE] = lambda index, value: value
    workload = model.new_workload()
    module_paths = {id(module): path for path, module in workload.module.named_modules()}
    tracers: dict[int, SourceTracer] = {}  # of the first call and the latest
    for call in workload.follow(script.setup.schedule, failed):
        seed_all(call)
        with torch.set_grad_enabled(workload.instance.settings.trains):
            tracer = SourceTracer(editor.nodes, module_paths, ValueLog(model.device.torch_device))
        vars(builtins)[NOTE] = tracer.note
        workload.step()
        tracers = {1: tracers.get(1, tracer), call: tracer}
    codes = [step.code for step in tracer.steps]
    runs = [
        each.log.save(call, folder / f"call-{call}.pt")
        for call, each in tracers.items()
        if [step.code for step in each.steps] == codes
    ]
    used = {name for step in tracer.steps for name in step.uses}
    outputs = {step.name for step in tracer.steps if not step.writes} - used
    return Graph(tracer.steps, outputs, runs=runs)


class NoteEverything(ast.NodeTransformer):
    """Rewrites `f(x)` as `note(2, note(0, f)(note(1, x)))`. The numbers are indexes of `nodes`."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, ast.AST]] = []  # each as it was, with its file

    def edit(self, file: str, text: str) -> str:
        tree, edited = ast.parse(text), ast.parse(text)
        self._file, self._originals = file, dict(zip(ast.walk(edited), ast.walk(tree), strict=True))
        return ast.unparse(ast.fix_missing_locations(self.visit(edited)))

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern | ast.arg):  # a pattern cannot hold calls, and an annotation need not
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            return [node, ast.Expr(self._noted(node, ast.Constant(None)))]
        is_read = isinstance(node, _NOTED) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return self._noted(node, node) if is_read else node  # type: ignore[arg-type]

    def _noted(self, node: ast.AST, value: ast.expr) -> ast.Call:
        self.nodes.append((self._file, self._originals[node]))
        return ast.Call(ast.Name(NOTE, ast.Load()), [ast.Constant(len(self.nodes) - 1), value], [])


class SourceTracer:
    """Turns the expressions of one call into steps. What is not plain torch or arithmetic only yields an input."""

    def __init__(self, nodes: list[tuple[str, ast.AST]], module_paths: dict[int, str], log: ValueLog) -> None:
        self.steps: list[Step] = []
        self.log = log
        self._nodes, self._module_paths, self._named = nodes, module_paths, 0
        self._texts: dict[tuple[int, ast.AST], str | None] = {}  # by frame: how a later step refers to each value
        self._names = WeakIdKeyDictionary()  # of tensors
        self._tensors: dict[str, tuple[weakref.ref[torch.Tensor], int]] = {}  # with the write count when last seen

    def note(self, index: int, value: Any) -> Any:
        (file, node), frame, text = self._nodes[index], sys._getframe(1), None
        with contextlib.suppress(Unprintable):
            text = self._step(file, node, value, frame) or self._read(value)
        self._texts[id(frame), node] = text
        return value

    def _step(self, file: str, node: ast.AST, value: Any, frame: Any) -> str | None:
        """Add the step that an expression stands for, if there is one, and return how to refer to its result."""
        if isinstance(node, ast.Name):
            return None
        try:
            code = ast.unparse(self._with_operands(node, id(frame)))
        except Unprintable:
            return None
        if isinstance(getattr(value, "__self__", None), torch.Tensor):  # a method, which is about to be called
            return code
        uses = tuple(dict.fromkeys(re.findall(r"\bv\d+\b", code)))
        tensors = {
            name: each for name in uses if name in self._tensors and (each := self._tensors[name][0]()) is not None
        }
        writes = any(write_count(each) != self._tensors[name][1] for name, each in tensors.items())
        is_computed = isinstance(value, torch.Tensor) or (uses and isinstance(value, int | float | torch.Size))
        if not (writes or is_computed):
            return code if not uses and isinstance(node, ast.UnaryOp) else None  # -1 is a constant, not an input
        span = span_of(node)
        step = Step(
            name=self._new_name(value, is_input=False),
            operator=_operator(node, code),
            code=code,
            uses=uses,
            frames=(Frame(file, span[0], span),),
            module=self._module_paths.get(id(frame.f_locals.get("self"))),
            contexts=self.log.contexts(),
            is_view=not writes and address(value) in {address(each) for each in tensors.values()} - {None},
            writes=writes,
        )
        self.steps.append(step)
        return step.name

    def _with_operands(self, node: ast.AST, frame_id: int) -> ast.AST:
        """Return a copy of a node in which each operand is replaced by how its value is referred to."""

        def replaced(child: Any) -> Any:
            if isinstance(child, list):
                return [*map(replaced, child)]
            if not isinstance(child, ast.expr | ast.keyword):
                return child
            if isinstance(child, (*_SPELLED_OUT, ast.keyword)) or isinstance(getattr(child, "ctx", None), ast.Store):
                return self._with_operands(child, frame_id)
            if not (text := self._texts.get((frame_id, child))):
                raise Unprintable
            return ast.parse(text, mode="eval").body

        new = copy.copy(node)
        for field, child in ast.iter_fields(node):
            setattr(new, field, replaced(child))
        return new

    def _read(self, value: Any) -> str:
        """Return how to refer to a value that no step just made. Numbers are inputs, so that they can be dynamic."""
        if isinstance(value, torch.Tensor) and value in self._names:
            self._tensors[name := self._names[value]] = weakref.ref(value), write_count(value)
            return str(name)
        if isinstance(value, torch.Tensor) or type(value) in (int, float):
            return self._new_name(value, is_input=True)
        if type(value) in (list, tuple) and value and all(isinstance(each, torch.Tensor) for each in value):
            return f"[{', '.join(map(self._read, value))}]"
        return function_name(value) if callable(value) else literal(value, {})

    def _new_name(self, value: Any, *, is_input: bool) -> str:
        name, self._named = f"v{self._named}", self._named + 1
        self.log.add(name, value, is_input=is_input)
        if isinstance(value, torch.Tensor):
            self._names[value], self._tensors[name] = name, (weakref.ref(value), write_count(value))
        return name


def _operator(node: ast.AST, code: str) -> str:
    if isinstance(node, ast.Call | ast.Attribute):
        return code.partition("(")[0].rpartition(".")[2]
    kind = type(node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", node))
    return _OPERATOR_NAMES.get(kind, kind.__name__.lower())

"""Run a model under Dynamo with a backend that records each graph, and runs it eagerly."""

import contextlib
import operator
import traceback
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node

from compilewatch.engine.graphs.graph import Capture, Frame, Graph, Step
from compilewatch.engine.graphs.printing import Unprintable, node_code, short_name
from compilewatch.engine.graphs.values import ValueLog, address
from compilewatch.engine.internals import tracing
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.tensors import Function, tensors_in


def capture_graphs(model: Model, schedule: list[InputChange], failed_call: int | None, folder: Path) -> Capture:
    """Make the calls that the accuracy check made, up to the one that failed, and return the graphs that they ran."""
    recorder = _Recorder(folder, failed_call, model.device.torch_device)
    workload = model.new_workload(model.compiler(folder, recorder.backend))
    recorder.module_paths = {id(module): path for path, module in workload.module.named_modules()}
    with tracing.following_dynamo() as unfinished:
        try:
            for call in workload.follow(schedule, failed_call):
                seed_all(call)
                recorder.call = call
                workload.step()
        except Exception as error:
            if frames := tracing.frames_of_error(error):
                places = tuple(Frame(each.filename, each.lineno or 0) for each in frames)
                recorder.capture.failed_at = Step("", "", None, frames=places)
            if unfinished.graph:
                with contextlib.suppress(Exception), torch.set_grad_enabled(workload.instance.settings.trains):
                    recorder.backend(unfinished.graph, [])(*unfinished.inputs)
    return recorder.capture


class _Recorder:
    def __init__(self, folder: Path, failed_call: int | None, device_type: str) -> None:
        self.capture, self.call, self.device_type = Capture(), 0, device_type
        self.module_paths: dict[int, str] = {}
        self._folder, self._failed_call = folder, failed_call

    def backend(self, module: GraphModule, example_inputs: list[Any]) -> Function:
        placeholders = [node for node in module.graph.nodes if node.op == "placeholder"]
        sizes, floats = tracing.size_symbols(placeholders), set(filter(tracing.is_python_number, placeholders))
        graph = Graph(is_dynamic=bool(sizes or floats))

        def run(*args: Any) -> Any:
            if graph.runs and not graph.runs[-1].call < self.call == self._failed_call:
                return module(*args)
            interpreter = _RecordingInterpreter(module, self, floats)
            outputs = interpreter.run(*args)
            if not graph.runs:
                graph.steps, graph.outputs = [*interpreter.size_steps(sizes), *interpreter.steps], interpreter.outputs
                self.capture.graphs.append(graph)
            file = self._folder / f"graph-{self.capture.graphs.index(graph)}-call-{self.call}.pt"
            graph.runs.append(interpreter.log.save(self.call, file))
            return outputs

        return run


class _RecordingInterpreter(Interpreter):
    """Runs a graph once, and notes each node's code and value."""

    def __init__(self, module: GraphModule, recorder: _Recorder, floats: set[Node]) -> None:
        super().__init__(module)
        self.steps: list[Step] = []
        self.outputs: set[str] = set()
        self.log = ValueLog(recorder.device_type)
        self._names = {node: f"v{number}" for number, node in enumerate(module.graph.nodes)}
        self._recorder, self._floats = recorder, floats
        # After a graph break, Dynamo traces a function without its callers.
        stack = [Frame(each.filename, each.lineno or 0) for each in traceback.extract_stack()]
        self._callers = [frame for frame in stack if origin_of_file(frame.file) is not Origin.FOUNDATION]

    def run_node(self, node: Node) -> Any:
        arguments = [self.env[each] for each in node.all_input_nodes]
        tensors, contexts = tensors_in(arguments), self.log.contexts()
        writes_before = [tracing.write_count(each) for each in tensors]
        result = super().run_node(node)
        if node.op == "output":
            self.outputs = {self._names[each] for each in node.all_input_nodes}
            return result
        self.log.add(self._names[node], result, is_input=node.op == "placeholder")
        if node.op.startswith("call_"):
            writes = writes_before != [tracing.write_count(each) for each in tensors]
            is_view = not writes and address(result) in {address(each) for each in tensors} - {None}
            is_unpacking = node.target is operator.getitem and isinstance(arguments[0], tuple | list)
            frames = tracing.frames_of(node)
            paths = [self._recorder.module_paths.get(frame.self_id or 0) for frame in frames]
            is_traced_too = self._callers and frames and self._callers[-1].file == frames[0].file
            step = Step(
                name=self._names[node],
                operator=short_name(node),
                code=self._code(node, arguments),
                uses=tuple(self._names[each] for each in node.all_input_nodes),
                frames=(*self._callers[: -1 if is_traced_too else None], *(Frame(*frame[:4]) for frame in frames)),
                module=next((path for path in reversed(paths) if path is not None), None),
                contexts=contexts,
                is_view=is_view,
                writes=writes,
                shapes=tuple(tuple(each.shape) for each in tensors if not each.is_nested),
                unpacks=self._names[node.all_input_nodes[0]] if is_unpacking else None,
            )
            self.steps.append(step)
        return result

    def size_steps(self, sizes: dict[Node, tuple[Node, int] | None]) -> list[Step]:
        """Return steps that read the dynamic sizes from tensors. Dynamo passes them as inputs of their own."""
        known = {self._names[node]: (self._names[size[0]], size[1]) for node, size in sizes.items() if size}
        return [Step(name, "size", f"{tensor}.size({dim})", (tensor,)) for name, (tensor, dim) in known.items()]

    def _code(self, node: Node, arguments: list[Any]) -> str | None:
        if self._floats & set(node.all_input_nodes):
            return None  # so that a script takes the float itself
        try:
            is_on_tensor = bool(arguments) and isinstance(arguments[0], torch.Tensor)
            return node_code(node, self._names, is_on_tensor=is_on_tensor)
        except Unprintable:
            return None

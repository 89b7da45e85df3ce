"""A captured graph: one line of Python for each operator, where it came from, and the values that went through it."""

from dataclasses import dataclass, field
from pathlib import Path

from compilewatch.engine.internals.tracing import Span
from compilewatch.engine.origins import Origin, origin_of_file


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    span: Span | None = None
    python_module: str | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """One operator of a graph. Values are named v0, v1 and so on."""

    name: str  # of its result
    operator: str
    code: str | None  # None if it cannot be written as plain torch calls
    uses: tuple[str, ...] = ()
    frames: tuple[Frame, ...] = ()  # innermost last
    module: str | None = None  # the path of the innermost nn.Module that was running
    contexts: tuple[str, ...] = ()  # such as "torch.no_grad()"
    is_view: bool = False
    writes: bool = False  # whether it changes one of its arguments
    unpacks: str | None = None  # the tuple that it takes one result from
    shapes: tuple[tuple[int, ...], ...] = ()  # of its tensor arguments

    @property
    def signature(self) -> tuple[object, ...]:
        """Equal for the steps that do the same work in each of a model's repeated layers."""
        return self.place, self.operator, self.shapes

    @property
    def place(self) -> Frame | None:
        """The innermost line outside torch, or else the innermost of all."""
        outside = [frame for frame in self.frames if origin_of_file(frame.file) is not Origin.FOUNDATION]
        return next(reversed(outside or self.frames), None)

    @property
    def users_place(self) -> Frame | None:
        """The innermost line of the user's own code."""
        return next((frame for frame in reversed(self.frames) if origin_of_file(frame.file) is Origin.USER), None)


@dataclass(frozen=True)
class TensorInfo:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: str  # such as "torch.float32"
    device: str
    requires_grad: bool
    is_leaf: bool
    is_parameter: bool
    storage: str | None  # if it is a graph's input: equal for those that share memory
    bounds: tuple[float, float]  # its least and its greatest finite value


@dataclass(frozen=True)
class GraphRun:
    """One run of a graph. A value that is neither a plain tensor nor a literal is left out."""

    call: int  # of the model, counted from 1
    values: dict[str, TensorInfo | str]  # a string is a Python literal
    tensors: Path  # for `torch.load`: the tensors by name, as many as fit a limit


@dataclass(eq=False)
class Graph:
    steps: list[Step] = field(default_factory=list)
    outputs: set[str] = field(default_factory=set)
    is_dynamic: bool = False
    runs: list[GraphRun] = field(default_factory=list)  # its first, and its first in the call that failed


@dataclass
class Capture:
    graphs: list[Graph] = field(default_factory=list)
    failed_at: Step | None = None  # where Dynamo itself raised an error, if it did

    @property
    def steps(self) -> list[Step]:
        return [step for graph in self.graphs for step in graph.steps]

    @property
    def is_dynamic(self) -> bool:
        return any(graph.is_dynamic for graph in self.graphs)

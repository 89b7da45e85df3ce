"""Get between a program and the AOTInductor packages that it loads."""

import contextlib
import functools
import io
import re
import weakref
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.operators import written_tensors
from compilewatch.engine.internals.tensor_kinds import dtype_name

Function = Callable[..., Any]
# A package's C++ has a function for each input, which tests it only if AOTI_RUNTIME_CHECK_INPUTS is set.
_INPUT_TEST = re.compile(r"void check_input_(\d+)\((.*?)\n}\n", re.DOTALL)
_EXACT = re.compile(r"if \((\d+) != \w+_(size|stride)\[(\d+)\]\)")
_LARGEST = re.compile(r"if \(\w+_size\[(\d+)\] > (\d+)\)")
_DTYPE = re.compile(r"expected_dtype = aoti_torch_dtype_(\w+)\(")


@dataclass(frozen=True)
class Package:
    """One model of a package that has been loaded."""

    name: str
    graph: CapturedGraph | None  # the exported program, if this process has packaged it and could keep a copy
    input_tests: dict[int, str]  # by the input's position

    def broken_assumption(self, inputs: tuple[torch.Tensor, ...]) -> str | None:
        """Say how an input differs from what the package was compiled for. The package does not look."""
        for position, tensor in enumerate(inputs):
            for actual, assumed in _differences(tensor, self.input_tests.get(position, "")):
                return f"input {position + 1} has {actual}, and the package reads it as if it had {assumed}"
        return None


@contextlib.contextmanager
def intercept_packages(
    wrap: Callable[[Package, Function], Function],
    may_keep: Callable[[torch.nn.Module], bool],
    own_faults: Callable[[], contextlib.AbstractContextManager[Any]],
) -> Iterator[None]:
    """Send each loaded package's calls through `wrap(package, run)`. Both functions take the tensors as arguments."""
    aoti: Any = torch._C._aoti
    graphs: dict[object, CapturedGraph] = {}  # by `_identity`

    class Loader(aoti.AOTIModelPackageLoader):  # type: ignore[misc]
        def __init__(self, path: str, model: str, *args: Any) -> None:
            super().__init__(path, model, *args)
            with own_faults():
                self._package = Package(Path(path).name, graphs.get(_identity(path)), _input_tests(path, model))
                self._watched: Function | None = None

        def boxed_run(self, inputs: list[torch.Tensor], *args: Any, **kwargs: Any) -> Any:
            if args or kwargs or not hasattr(self, "_package"):
                return super().boxed_run(inputs, *args, **kwargs)
            if self._watched is None:
                loader = weakref.proxy(self)
                self._watched = wrap(self._package, lambda *tensors: loader.run_unwatched(list(tensors)))
            return self._watched(*inputs)

        def run_unwatched(self, inputs: list[torch.Tensor]) -> Any:
            return super().boxed_run(inputs)

        def load_constants(self, *args: Any, **kwargs: Any) -> Any:
            if hasattr(self, "_package"):  # the exported program has other weights now
                self._package, self._watched = replace(self._package, graph=None), None
            return super().load_constants(*args, **kwargs)

    def on_packaging(compile_and_package: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
        graph = None
        with own_faults():
            graph = _as_graph(module) if may_keep(module) else None
        path = compile_and_package(module, *args, **kwargs)
        with own_faults():
            if graph:
                graphs[_identity(path)] = graph
        return path

    # Inductor may be half imported now. It is whole by the time that there is an exported program to package.
    @functools.cache
    def follow_packaging() -> None:
        import torch._inductor

        original = torch._inductor._aoti_compile_and_package_inner
        replacement = functools.partial(on_packaging, original)
        patches.enter_context(patch.object(torch._inductor, "_aoti_compile_and_package_inner", replacement))

    create_program = torch.export.ExportedProgram.__init__

    @functools.wraps(create_program)
    def on_export(*args: Any, **kwargs: Any) -> None:
        with own_faults():
            follow_packaging()
        create_program(*args, **kwargs)

    with contextlib.ExitStack() as patches:
        patches.enter_context(patch.object(aoti, "AOTIModelPackageLoader", Loader))
        patches.enter_context(patch.object(torch.export.ExportedProgram, "__init__", on_export))
        yield


def _as_graph(module: torch.fx.GraphModule) -> CapturedGraph | None:
    """Return the program with its present weights, taking tensors only. Return None if it keeps state between calls."""
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    for node in reversed(graph.nodes):
        is_constant = node.op == "placeholder" and not torch.is_tensor(node.meta.get("val"))
        if (node.target == "_guards_fn" or is_constant) and not node.users:
            graph.erase_node(node)
        elif _changes_a_buffer(node):
            return None
    return CapturedGraph(torch.fx.GraphModule(module, graph), "inductor", keep=_frozen)


def _changes_a_buffer(node: torch.fx.Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    return any(each and each.op == "get_attr" for each in written_tensors(node.target, node.args, node.kwargs))


def _frozen(value: Any) -> Any:
    return value.detach().clone() if torch.is_tensor(value) else value


def _identity(path: Any) -> object:
    """Return what tells a package's file from any other, even after it has been copied."""
    file = io.BytesIO(path.getvalue()) if isinstance(path, io.BytesIO) else path
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as archive:
        return tuple(each.CRC for each in archive.infolist())


def _input_tests(path: str, model: str) -> dict[int, str]:
    folder: Any = zipfile.Path(path) if zipfile.is_zipfile(path) else Path(path)
    folders = [each / "data" / "aotinductor" / model for each in (folder, *folder.iterdir()) if each.is_dir()]
    files = [file for each in folders if each.is_dir() and each.exists() for file in each.iterdir()]
    source = "".join(file.read_text("utf-8") for file in files if file.name.endswith("wrapper.cpp"))
    return {int(position): test for position, test in _INPUT_TEST.findall(source)}


def _differences(tensor: torch.Tensor, test: str) -> Iterator[tuple[str, str]]:
    for dtype in _DTYPE.findall(test):
        if dtype != dtype_name(tensor.dtype):
            yield f"the dtype {dtype_name(tensor.dtype)}", dtype
    for assumed, what, dim in ((int(value), what, int(dim)) for value, what, dim in _EXACT.findall(test)):
        if dim >= tensor.dim():
            yield f"{tensor.dim()} dimensions", "more"
        elif (actual := getattr(tensor, what)(dim)) != assumed and (what == "size" or tensor.size(dim) > 1):
            yield f"a {what} of {actual} in dimension {dim}", str(assumed)
    for dim, largest in _LARGEST.findall(test):
        if int(dim) < tensor.dim() and tensor.size(int(dim)) > int(largest):
            yield f"a size of {tensor.size(int(dim))} in dimension {dim}", f"at most {largest}"

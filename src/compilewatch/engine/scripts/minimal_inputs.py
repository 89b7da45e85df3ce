"""Write the statements that make a subgraph's inputs."""

from collections import Counter
from dataclasses import dataclass, field

import torch

from compilewatch.engine.graphs.graph import GraphRun, TensorInfo
from compilewatch.engine.graphs.printing import literal
from compilewatch.engine.graphs.subgraph import Subgraph

_MAX_LITERAL_ELEMENTS = 64


@dataclass
class InputWriter:
    subgraph: Subgraph
    names: dict[str, str]  # each value's name in the script
    is_portable: bool = False  # whether the tensors go to the script's DEVICE
    large_values: dict[str, torch.Tensor] = field(default_factory=dict)  # the script reads them from `VALUES`

    def statements(self, run: GraphRun) -> list[str]:
        """Return the statements for one call."""
        subgraph, lines = self.subgraph, []
        saved = torch.load(run.tensors, mmap=True, weights_only=True) if subgraph.holds_values else {}
        infos = {name: each for name in subgraph.inputs if isinstance(each := run.values[name], TensorInfo)}
        sharers = Counter(info.storage for info in infos.values() if info.storage and subgraph.layout == "exact")
        storages: dict[str, str] = {}
        for name in subgraph.inputs:
            if not (info := infos.get(name)):
                text = str(run.values[name])
                lines.append(f"{self.names[name]} = {subgraph.resized([int(text)])[0] if text.isdigit() else text}")
                continue
            tensor = None if name in subgraph.random_inputs else saved.get(name)
            if sharers[info.storage or ""] > 1 or (subgraph.layout == "exact" and not _is_dense(info)):
                key = info.storage or name
                if key not in storages:
                    storages[key] = f"storage{len(storages) + 1}"
                    length = max(_end(each) for other, each in infos.items() if (each.storage or other) == key)
                    flat = None if tensor is None else tensor.as_strided([length], [1], 0)
                    lines.append(f"{storages[key]} = {self._contiguous(info, [length], flat)}")
                code = f"{storages[key]}.as_strided({list(info.shape)}, {list(info.strides)}, {info.offset})"
            else:
                code = self._dense(info, tensor)
            lines.append(f"{self.names[name]} = {self._with_autograd(code, info)}")
        return lines

    def _dense(self, info: TensorInfo, tensor: torch.Tensor | None) -> str:
        shape, dims = self.subgraph.resized(info.shape), list(range(len(info.shape)))
        order = dims if self.subgraph.layout == "contiguous" else _memory_order(info)
        if tensor is not None:
            tensor = tensor[tuple(map(slice, shape))].permute(order)
        code = self._contiguous(info, [shape[dim] for dim in order], tensor)
        return code if order == dims else f"{code}.permute({', '.join(str(order.index(dim)) for dim in dims)})"

    def _contiguous(self, info: TensorInfo, shape: list[int], tensor: torch.Tensor | None) -> str:
        device = "" if info.device == "cpu" else f'.to("{info.device}")'
        if self.is_portable:
            device = ".to(DEVICE)"
        dtype = "" if info.dtype == "torch.float32" else f", dtype={info.dtype}"
        if tensor is not None and 0 < tensor.numel() <= _MAX_LITERAL_ELEMENTS:
            return f"torch.tensor({literal(tensor.tolist(), {})}{dtype}){device}"
        if tensor is not None and tensor.numel():
            self.large_values[key := str(len(self.large_values))] = tensor.clone(memory_format=torch.contiguous_format)
            return f'VALUES["{key}"].clone(){device}'
        low, high = info.bounds
        if "int" in info.dtype or "bool" in info.dtype:
            return f"torch.randint({low}, {min(high + 1, 2**63 - 1)}, {shape}{dtype}){device}"
        if self.subgraph.keeps_bounds:
            return f"torch.empty({shape}{dtype}).uniform_({low:.2g}, {high:.2g}){device}"
        return f"torch.randn({', '.join(map(str, shape)) or '[]'}{dtype}){device}"

    def _with_autograd(self, code: str, info: TensorInfo) -> str:
        requires_grad = info.requires_grad and self.subgraph.trains
        if info.is_parameter and self.subgraph.graph.is_dynamic:  # Dynamo keeps the shapes of parameters static
            return f"torch.nn.Parameter({code}, requires_grad={requires_grad})"
        return f"{code}.requires_grad_()" if requires_grad else code


def is_contiguous(info: TensorInfo) -> bool:
    return _is_dense(info) and _memory_order(info) == list(range(len(info.shape)))


def _memory_order(info: TensorInfo) -> list[int]:
    """Return the dimensions from the outermost in memory to the innermost. Those of size 1 stay where they are."""
    longer = iter(sorted((dim for dim, size in enumerate(info.shape) if size > 1), key=lambda dim: -info.strides[dim]))
    return [next(longer) if size > 1 else dim for dim, size in enumerate(info.shape)]


def _is_dense(info: TensorInfo) -> bool:
    stride = 1
    for dim in reversed(_memory_order(info)):
        if info.shape[dim] > 1 and info.strides[dim] != stride:
            return 0 in info.shape
        stride *= info.shape[dim]
    return info.offset == 0


def _end(info: TensorInfo) -> int:
    return info.offset + 1 + sum((size - 1) * stride for size, stride in zip(info.shape, info.strides, strict=True))

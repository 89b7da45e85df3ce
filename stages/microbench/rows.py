"""Check kernels that work row by row at sizes whose float64 copy would not fit on the device."""

from collections import defaultdict

import torch

from compilewatch.stages.microbench.kernel import Kernel
from compilewatch.stages.microbench.step import Step, draw_cotangent
from compilewatch.stages.tensors import map_tensors

MOST_ELEMENTS = 1 << 25  # of one input, to be held in float64 or copied to the host


def widened(value: object) -> tuple[object, ...]:
    wide: tuple[object, ...] = map_tensors(lambda each: each.double() if each.is_floating_point() else each, value, {})
    return wide


class Rows:
    """Stands for a large tensor by evenly spaced rows, the first and last among them, and by the norm of every row."""

    def __init__(self, kernel: Kernel, first: torch.Tensor) -> None:
        self._kernel = kernel
        self.count = len(first)
        self.block = max(2, MOST_ELEMENTS * self.count // first.numel())
        self._kept = torch.linspace(0, self.count - 1, self.block, dtype=torch.float64).round().long().to(first.device)

    def summary(self, tensor: torch.Tensor, start: int = 0) -> dict[str, torch.Tensor]:
        """Of a tensor, or of the block of its rows that begins at `start`."""
        tensor = tensor.detach()
        kept = self._kept[(self._kept >= start) & (self._kept < start + len(tensor))] - start
        wide = torch.promote_types(tensor.dtype, torch.float32)
        norms = torch.cat([part.reshape(len(part), -1).to(wide).norm(dim=1) for part in tensor.split(self.block)])
        # In the tensor's own type, so that the norms are allowed its rounding error.
        return {"rows": tensor[kept], "norms": norms.to(tensor.dtype) if tensor.is_floating_point() else norms}

    def in_float64(self, number: int) -> tuple[object, dict[int, object]]:
        """The summaries of the output and the gradients, computed block by block."""
        kernel, inputs = self._kernel, self._kernel.inputs(number)
        with torch.no_grad():
            cotangent = draw_cotangent(0, kernel.eager(*kernel.inputs(number))) if kernel.backward else torch.empty(0)
        outputs, by_rows, shared = [], defaultdict(list), dict[int, torch.Tensor]()
        for start in range(0, self.count, self.block):
            rows = slice(start, start + self.block)
            block = widened(tuple(each[rows] if at in kernel.row_inputs else each for at, each in enumerate(inputs)))
            step = Step(kernel.eager, block, kernel.backward, lambda *_, rows=rows: cotangent[rows].double())
            outputs.append(self.summary(step.results(), start))
            for at, gradient in step.gradients.items():
                if at in kernel.row_inputs:
                    by_rows[at].append(self.summary(gradient, start))
                else:
                    shared[at] = shared.get(at, 0) + gradient
        return _joined(outputs), {**shared, **{at: _joined(parts) for at, parts in by_rows.items()}}


def _joined(parts: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}

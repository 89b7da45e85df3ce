"""Check kernels that work row by row, at sizes whose float64 copy would not fit on the device."""

from collections import defaultdict
from typing import Any

import torch

from compilewatch.engine.tensors import map_tensors
from compilewatch.stages.microbench.kernel import LoadedKernel
from compilewatch.stages.microbench.step import KernelStep, random_cotangent

MAX_ELEMENTS = 1 << 25  # the largest input that is converted to float64, or copied to the host, in one piece


def to_float64(inputs: tuple[Any, ...]) -> Any:
    return map_tensors(lambda each: each.double() if each.is_floating_point() else each, inputs)


class RowSampler:
    """Summarizes a large tensor by evenly spaced rows, including the first and last, and by the norm of every row."""

    def __init__(self, kernel: LoadedKernel, first_input: torch.Tensor) -> None:
        self._kernel, self.total_rows = kernel, len(first_input)
        self.block_rows = max(2, MAX_ELEMENTS * self.total_rows // first_input.numel())
        positions = torch.linspace(0, self.total_rows - 1, self.block_rows, dtype=torch.float64)
        self._sampled = positions.round().long().to(first_input.device)

    def summarize(self, tensor: torch.Tensor, start: int = 0) -> dict[str, torch.Tensor]:
        """Return the summary of a whole tensor, or of the block of its rows that begins at row `start`."""
        tensor = tensor.detach()
        sampled = self._sampled[(self._sampled >= start) & (self._sampled < start + len(tensor))] - start
        wide = torch.promote_types(tensor.dtype, torch.float32)
        norms = torch.cat([part.reshape(len(part), -1).to(wide).norm(dim=1) for part in tensor.split(self.block_rows)])
        # The norms get the tensor's own dtype, so that they are allowed its rounding error.
        return {"rows": tensor[sampled], "norms": norms.to(tensor.dtype) if tensor.is_floating_point() else norms}

    def run_in_float64(self, seed: int) -> tuple[object, dict[int, object]]:
        """Run the kernel block by block, and return the summaries of its output and of its inputs' gradients."""
        kernel, inputs = self._kernel, self._kernel.inputs(seed)
        with torch.no_grad():
            cotangent = random_cotangent(0, kernel.eager(*kernel.inputs(seed))) if kernel.backward else torch.empty(0)
        outputs, row_gradients, summed_gradients = [], defaultdict(list), dict[int, torch.Tensor]()
        for start in range(0, self.total_rows, self.block_rows):
            rows = slice(start, start + self.block_rows)
            block = to_float64(tuple(each[rows] if i in kernel.row_inputs else each for i, each in enumerate(inputs)))
            step = KernelStep(kernel.eager, block, kernel.backward, lambda *_, rows=rows: cotangent[rows].double())
            outputs.append(self.summarize(step.run_and_keep_gradients(), start))
            for index, gradient in step.gradients.items():
                if index in kernel.row_inputs:
                    row_gradients[index].append(self.summarize(gradient, start))
                else:
                    summed_gradients[index] = summed_gradients.get(index, 0) + gradient
        return _join(outputs), {**summed_gradients, **{index: _join(parts) for index, parts in row_gradients.items()}}


def _join(summaries: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    return {key: torch.cat([summary[key] for summary in summaries]) for key in summaries[0]}

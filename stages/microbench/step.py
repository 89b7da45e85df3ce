"""One call of a kernel: forward, or forward and backward."""

from typing import Any

import torch

from compilewatch.engine.process.phases import exit_if_forked
from compilewatch.engine.tensors import Function, storage_bytes, tensors_in


def random_cotangent(position: int, output: torch.Tensor) -> torch.Tensor:
    """Return the gradient to backpropagate into an output.

    It is random, because the gradient of a softmax's plain sum is zero. Its values are multiples of 1/16, which every
    dtype holds exactly.
    """
    generator = torch.Generator(output.device).manual_seed(1000 + position)
    sixteenths = torch.randint(-32, 33, output.shape, generator=generator, dtype=torch.int8, device=output.device)
    return sixteenths.to(output.dtype).div_(16)


class KernelStep:
    """A kernel bound to its inputs. Calling it returns the outputs and the inputs' gradients, and is what is timed."""

    def __init__(
        self, function: Function, inputs: tuple[Any, ...], backward: bool, cotangent: Function = random_cotangent
    ) -> None:
        self.inputs, self._function, self._make_cotangent = inputs, function, cotangent
        self._cotangents: list[torch.Tensor] = []
        self._differentiable = {
            position: each.requires_grad_()
            for position, each in enumerate(inputs)
            if backward and isinstance(each, torch.Tensor) and each.is_floating_point()
        }
        self.gradients: dict[int, torch.Tensor] = {}  # by the input's position

    def __call__(self) -> tuple[Any, tuple[torch.Tensor, ...]]:
        outputs = self._function(*self.inputs)
        exit_if_forked()
        if not self._differentiable:
            return outputs, ()
        tensors = [outputs] if isinstance(outputs, torch.Tensor) else tensors_in(outputs)  # the usual case is faster
        roots = [each for each in tensors if each.is_floating_point()]
        if not self._cotangents:  # drawn once, so that drawing is not timed
            self._cotangents = [self._make_cotangent(position, root) for position, root in enumerate(roots)]
        attached = [pair for pair in zip(roots, self._cotangents, strict=True) if pair[0].requires_grad]
        if not attached:
            return outputs, tuple(torch.zeros_like(each) for each in self._differentiable.values())
        roots, cotangents = map(list, zip(*attached, strict=True))
        return outputs, torch.autograd.grad(roots, [*self._differentiable.values()], cotangents, materialize_grads=True)

    def run_and_keep_gradients(self) -> Any:
        """Call the kernel, store the gradients in `gradients`, and return the outputs."""
        outputs, gradients = self()
        self.gradients = dict(zip(self._differentiable, gradients, strict=True))
        return outputs

    def footprint_bytes(self) -> int:
        """Call the kernel, and return the size of all its inputs and results."""
        return storage_bytes((self(), self.inputs, self._cotangents))

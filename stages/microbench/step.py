"""One call of a kernel: forward, or forward and backward."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from compilewatch.stages.compilers import Function
from compilewatch.stages.isolation.task import parent
from compilewatch.stages.microbench.kernel import Inputs
from compilewatch.stages.tensors import leaves

Cotangent = Callable[[int, torch.Tensor], torch.Tensor]


def draw_cotangent(position: int, output: torch.Tensor) -> torch.Tensor:
    """Random, because a softmax's gradient under a plain sum is zero. Coarse, so that every type holds it exactly."""
    generator = torch.Generator(output.device).manual_seed(1000 + position)
    sixteenths = torch.randint(-32, 33, output.shape, generator=generator, dtype=torch.int8, device=output.device)
    return sixteenths.to(output.dtype).div_(16)


class Step:
    def __init__(
        self, function: Function, inputs: Inputs, backward: bool, cotangent: Cotangent = draw_cotangent
    ) -> None:
        self.inputs = inputs
        self._function, self._cotangent = function, cotangent
        self._cotangents: list[torch.Tensor] = []
        self._learning = {
            position: each.requires_grad_()
            for position, each in enumerate(inputs)
            if backward and isinstance(each, torch.Tensor) and each.is_floating_point()
        }
        self.gradients: dict[int, torch.Tensor] = {}  # by the input's position, from `results`

    def __call__(self) -> tuple[Any, tuple[torch.Tensor, ...]]:
        outputs = self._function(*self.inputs)
        parent.end_if_forked()
        if not self._learning:
            return outputs, ()
        roots = [each for each in _tensors(outputs) if each.is_floating_point()]
        if not self._cotangents:  # drawn once, so that it is not timed
            self._cotangents = [self._cotangent(position, root) for position, root in enumerate(roots)]
        attached = [pair for pair in zip(roots, self._cotangents, strict=True) if pair[0].requires_grad]
        if not attached:
            return outputs, tuple(torch.zeros_like(each) for each in self._learning.values())
        roots, cotangents = map(list, zip(*attached, strict=True))
        return outputs, torch.autograd.grad(roots, [*self._learning.values()], cotangents, materialize_grads=True)

    def results(self) -> Any:
        """Call it, keep the gradients and return the outputs."""
        outputs, gradients = self()
        self.gradients = dict(zip(self._learning, gradients, strict=True))
        return outputs

    def footprint(self) -> int:
        """The bytes of all that goes in and comes out."""
        touched = _tensors((self(), self.inputs, self._cotangents))
        storages = [each.untyped_storage() for each in touched if each.layout == torch.strided]
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def _tensors(value: Any) -> Iterable[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    return [leaf for _, leaf in leaves(value, "") if isinstance(leaf, torch.Tensor)]

"""torch.cond. Every branch is taken at the first set's sizes, so that static cells take it too, and again at others."""

import torch
from torch import Tensor, nn

from compilewatch.stages.exporters.cases import InputSets

Pair = tuple[Tensor, Tensor]


class _EitherSign(nn.Module):
    def input_sets(self) -> InputSets:
        return [(sign * torch.rand(rows, 4),) for rows in (3, 5) for sign in (1, -1)]


class ControlFlowCond(_EitherSign):
    """Chooses between two pointwise functions."""

    def forward(self, x: Tensor) -> object:
        return torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x.tanh(), (x,))


class ControlFlowCond2Inputs(nn.Module):
    """The branches take two tensors and give two."""

    def forward(self, x: Tensor, y: Tensor) -> object:
        def positive(x: Tensor, y: Tensor) -> Pair:
            return x + y, x.exp()

        def negative(x: Tensor, y: Tensor) -> Pair:
            return x * y, y.tanh()

        return torch.cond(x.sum() > 0, positive, negative, (x, y))

    def input_sets(self) -> InputSets:
        return [(sign * torch.rand(rows, 4), torch.randn(rows, 4)) for rows in (3, 5) for sign in (1, -1)]


class ControlFlowCond2Outputs(_EitherSign):
    """The branches take one tensor and give two."""

    def forward(self, x: Tensor) -> object:
        return torch.cond(x.sum() > 0, lambda x: (x.exp(), x + 1), lambda x: (x.tanh(), x * 3), (x,))


class ControlFlowCondConstant(_EitherSign):
    """Each branch makes its own constant: one sized from the input, and one that broadcasts."""

    def forward(self, x: Tensor) -> object:
        def positive(x: Tensor) -> Tensor:
            return x.exp() - torch.ones(x.shape, dtype=x.dtype, device=x.device)

        def negative(x: Tensor) -> Tensor:
            return x.tanh() + torch.full((1, 4), 2.5, dtype=x.dtype, device=x.device)

        return torch.cond(x.sum() > 0, positive, negative, (x,))


class _Gate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.5]))

    def forward(self, x: Tensor) -> object:
        return torch.cond(x.abs().max() > 50, lambda x: x / self.weight, lambda x: x * self.weight, (x,))


class ControlFlowCondNestedModule(nn.Module):
    """A branch calls a child with a conditional of its own. Both capture parameters, and the input is integer."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = _Gate()
        self.weight = nn.Parameter(torch.tensor([0.25]))

    def forward(self, x: Tensor) -> object:
        return torch.cond(x.sum() > 0, lambda x: self.gate(x), lambda x: x - self.weight, (x,))

    def input_sets(self) -> InputSets:
        return [(scale * torch.randint(1, 10, (rows, 4)),) for rows in (3, 5) for scale in (1, 100, -1)]


class ControlFlowNestCond(nn.Module):
    """A conditional inside one branch of another."""

    def forward(self, x: Tensor) -> object:
        def positive(x: Tensor) -> object:
            return torch.cond(x.max() > 1, lambda x: x.sqrt(), lambda x: x.exp(), (x,))

        return torch.cond(x.sum() > 0, positive, lambda x: x.tanh(), (x,))

    def input_sets(self) -> InputSets:
        return [(offset + torch.rand(rows, 4),) for rows in (3, 5) for offset in (0, 2, -2)]

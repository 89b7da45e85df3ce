"""Writes into inputs and intermediates."""

import torch
from torch import Tensor, nn

from compilewatch.stages.exporters.cases import InputSets, random_sets


class _Biased(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bias = torch.linspace(1, 2, 4)  # a plain attribute, neither parameter nor buffer

    def input_sets(self) -> InputSets:
        return random_sets([(3, 4)], [(5, 4)])


class InplaceAdd(_Biased):
    """Changes the input by augmented addition, and returns it."""

    def forward(self, x: Tensor) -> Tensor:
        x += self.bias
        return x


class InplaceAdd_(_Biased):
    """The same through the method, whose result is discarded."""

    def forward(self, x: Tensor) -> Tensor:
        x.add_(self.bias)
        return x


class InplaceAdd_Mul(_Biased):
    """A later read must see the write."""

    def forward(self, x: Tensor) -> Tensor:
        x.add_(self.bias)
        return x * 3


class InplaceCloneAdd_(_Biased):
    """Changes only a copy."""

    def forward(self, x: Tensor) -> Tensor:
        copy = x.clone()
        copy.add_(self.bias)
        return copy


class _Columns(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = torch.arange(2.0 * width).reshape(1, 2, width)

    def forward(self, columns: Tensor, update: Tensor) -> Tensor:
        copy = torch.tile(self.table, (update.shape[0], 1, 1))
        copy[..., columns] = update
        return copy


class InplaceSetItemEllipsis_1(_Columns):
    """Assigns into a copied constant by an index that permutes all four columns."""

    def __init__(self) -> None:
        super().__init__(4)

    def input_sets(self) -> InputSets:
        return [(torch.tensor([2, 0, 3, 1]), torch.randn(3, 2, 4)), (torch.tensor([1, 3, 2, 0]), torch.randn(5, 2, 4))]


class InplaceSetItemEllipsis_2(_Columns):
    """The same into four of six columns. The others must survive."""

    def __init__(self) -> None:
        super().__init__(6)

    def input_sets(self) -> InputSets:
        return [(torch.tensor([5, 0, 3, 1]), torch.randn(3, 2, 4)), (torch.tensor([1, 4, 2, 0]), torch.randn(5, 2, 4))]


class _Grids(nn.Module):
    def input_sets(self) -> InputSets:
        return random_sets([(4, 5)], [(7, 5)])


class InplaceSetItemMask(_Grids):
    """Overwrites the entries that a mask made from the input picks."""

    def forward(self, x: Tensor) -> Tensor:
        x[x > 0] = -7
        return x


class InplaceSetItemSquare(_Grids):
    """Overwrites the input's top-left corner, and returns the input."""

    def forward(self, x: Tensor) -> Tensor:
        x[:2, :3] = 9
        return x


class InplaceSetItemSquareAdd(_Grids):
    """The same write, then one use."""

    def forward(self, x: Tensor) -> Tensor:
        x[:2, :3] = 9
        return x + 1


class InplaceSetItemSquareAdd2(_Grids):
    """The same write, then two uses."""

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x[:2, :3] = 9
        return x + 1, x + 5

"""Arguments that are not plain tensors, and Python's built-ins on them."""

import torch
from torch import Tensor, nn
from torch.export import Dim

from compilewatch.stages.exporters.cases import InputSets, random_sets

_BATCH = Dim("batch")


class _Projection(nn.Module):
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(4, 1)
        self.register_buffer("offset", torch.tensor([0.75]))


def _with_columns(rows: int, count: int) -> tuple[object, ...]:
    return torch.randn(rows, 4), [torch.randn(rows, 1) for _ in range(count)]


class BuildInIsInstance(_Projection):
    """Branches on whether an argument is a list. The exported signature fixes that, so every set passes a list."""

    def forward(self, x: Tensor, extra: list[Tensor] | Tensor) -> object:
        if isinstance(extra, list):
            return self.linear(x) + extra[0] * extra[1]
        return self.linear(x) + extra

    def input_sets(self) -> InputSets:
        return [_with_columns(3, 2), _with_columns(5, 2)]


class BuildInLen(_Projection):
    """Branches on a list's length, which changes."""

    def forward(self, x: Tensor, columns: list[Tensor]) -> object:
        if len(columns) > 2:
            return self.linear(x) + columns[0] * columns[1] - columns[2]
        return self.linear(x) + columns[0] * columns[1]

    def input_sets(self) -> InputSets:
        return [_with_columns(3, 2), _with_columns(5, 3)]


class SignatureFloat1(_Projection):
    """A float that changes, which shows whether it was frozen."""

    def forward(self, x: Tensor, scale: float) -> object:
        return self.linear(x) + self.offset * scale

    def input_sets(self) -> InputSets:
        return [(torch.randn(3, 4), 1.25), (torch.randn(5, 4), -3.5)]


class SignatureInt1(_Projection):
    """An int that changes bounds a one-column slice."""

    def forward(self, x: Tensor, column: int) -> object:
        return self.linear(x) + x[:, column : column + 1]

    def input_sets(self) -> InputSets:
        return [(torch.randn(3, 4), 1), (torch.randn(5, 4), 3)]


class SignatureInt2(_Projection):
    """An int selects a column, which drops a dimension before a broadcast."""

    def forward(self, x: Tensor, column: int) -> object:
        return self.linear(x) + x[:, column]

    def input_sets(self) -> InputSets:
        return [(torch.randn(3, 4), 2), (torch.randn(5, 4), 2)]


class SignatureListFixedLength(_Projection):
    """Two tensors in a list share the main input's batch size."""

    dynamic_shapes = ({0: _BATCH}, [{0: _BATCH}, {0: _BATCH}])

    def forward(self, x: Tensor, columns: list[Tensor]) -> object:
        return self.linear(x) + columns[0] * columns[1]

    def input_sets(self) -> InputSets:
        return [_with_columns(3, 2), _with_columns(5, 2)]


class SignatureListVariableLength(_Projection):
    """Concatenates a list that grows."""

    def forward(self, x: Tensor, columns: list[Tensor]) -> object:
        return self.linear(x) + torch.cat(columns, 1).sum(1, keepdim=True)

    def input_sets(self) -> InputSets:
        return [_with_columns(3, 2), _with_columns(5, 3)]


class SignatureShapeAsIndex(_Projection):
    """A tensor serves only through its dynamic, bounded width."""

    dynamic_shapes = ({0: _BATCH}, {0: _BATCH, 1: Dim("width", min=2, max=3)})

    def forward(self, x: Tensor, ruler: Tensor) -> object:
        return self.linear(x) + x[:, : ruler.shape[1]]

    def input_sets(self) -> InputSets:
        return random_sets([(6, 4), (6, 2)], [(5, 4), (5, 3)])

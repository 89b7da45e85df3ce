"""Operators and types that exporters tend to get wrong."""

import torch
from torch import Tensor, nn

from compilewatch.stages.exporters.cases import InputSets, random_sets


class AtenAsStrided(nn.Module):
    """Reads the input's storage through fixed sizes and strides."""

    def forward(self, x: Tensor) -> Tensor:
        return x.as_strided((2, 3, 3, 2), (72, 24, 6, 2))

    def input_sets(self) -> InputSets:
        return random_sets([(2, 3, 4, 6)], [(5, 3, 4, 6)])


class AtenInterpolate(nn.Module):
    """Resizes by a factor, with no target size."""

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.interpolate(images, scale_factor=2.0, mode="bilinear")

    def input_sets(self) -> InputSets:
        return random_sets([(2, 3, 4, 5)], [(6, 3, 4, 5)])


class _Sparse(nn.Module):
    def input_sets(self) -> InputSets:
        return [(torch.randn(3, 5).relu(),), (torch.eye(3, 5),), (torch.randn(7, 5).relu(),)]


class AtenNonZero(_Sparse):
    """The output's number of rows depends on the data."""

    def forward(self, x: Tensor) -> Tensor:
        return x.nonzero()


class AtenNonZeroTuple(_Sparse):
    """The same, as one vector of indices an axis."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return x.nonzero(as_tuple=True)


class _Cubes(nn.Module):
    def input_sets(self) -> InputSets:
        return random_sets([(2, 3, 5)], [(4, 3, 5)])


class AtenRollPos(_Cubes):
    """Rotates the last axis forward."""

    def forward(self, x: Tensor) -> Tensor:
        return x.roll(1, -1)


class AtenRollRelu(_Cubes):
    """Rotates the last axis backward, then applies ReLU."""

    def forward(self, x: Tensor) -> Tensor:
        return x.roll(-1, -1).relu()


class ComplexPolar(nn.Module):
    """Has a complex output."""

    def forward(self, magnitude: Tensor, angle: Tensor) -> Tensor:
        return torch.polar(magnitude, angle)

    def input_sets(self) -> InputSets:
        return [(torch.rand(rows, 4), 3 * torch.randn(rows, 4)) for rows in (3, 6)]


class CropLastDimensionWithTensorContent(nn.Module):
    """Ends a slice at a tensor's value."""

    def forward(self, x: Tensor, length: Tensor) -> Tensor:
        return x[..., : length.item()]

    def input_sets(self) -> InputSets:
        return [(torch.randn(rows, 4, 6), torch.tensor([length])) for rows, length in ((3, 2), (3, 4), (5, 3))]


class CropLastDimensionWithTensorShape(nn.Module):
    """Ends a slice at another tensor's dynamic size."""

    def forward(self, x: Tensor, ruler: Tensor) -> Tensor:
        return x[..., : ruler.shape[0]]

    def input_sets(self) -> InputSets:
        return random_sets([(3, 4, 6), (2,)], [(5, 4, 6), (4,)])


class TypeBFloat16(_Cubes):
    """Adds in bfloat16, between float32 input and output."""

    def forward(self, x: Tensor) -> Tensor:
        narrow = x.to(torch.bfloat16)
        return (narrow + narrow).to(torch.float32)

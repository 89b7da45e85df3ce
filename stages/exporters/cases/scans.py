"""The scan operator, called as scan(step, states, sequences, invariants). A step returns states, then outputs."""

import torch
from torch import Tensor, nn

from compilewatch.stages.exporters.cases import InputSets, random_sets

scan = torch.ops.higher_order.scan


def _distances(row: Tensor, matrix: Tensor) -> Tensor:
    return (matrix - row).square().sum(1).sqrt()


class _Matrices(nn.Module):
    def input_sets(self) -> InputSets:
        return random_sets([(3, 4)], [(6, 4)])


class ControlFlowScan(_Matrices):
    """A running sum, whose step hands back one tensor as both state and output."""

    def forward(self, x: Tensor) -> object:
        def step(total: Tensor, row: Tensor) -> list[Tensor]:
            total = total + row
            return [total, total]

        return scan(step, [torch.zeros_like(x[0])], [x], ())[0]


class ControlFlowScan2Carried(nn.Module):
    """A running sum and a running product, with both final states and both histories."""

    def forward(self, terms: Tensor, factors: Tensor) -> object:
        def step(total: Tensor, product: Tensor, term: Tensor, factor: Tensor) -> list[Tensor]:
            total, product = total + term, product * factor
            return [total, product, total.clone(), product.clone()]

        return scan(step, [torch.zeros_like(terms[0]), torch.ones_like(factors[0])], [terms, factors], ())

    def input_sets(self) -> InputSets:
        return random_sets([(3, 4), (3, 4)], [(6, 4), (6, 4)])


class ControlFlowScanCDist(_Matrices):
    """The distances between a matrix's rows, the matrix travelling as state."""

    def forward(self, x: Tensor) -> object:
        def step(matrix: Tensor, row: Tensor) -> list[Tensor]:
            return [matrix.clone(), _distances(row, matrix)]

        return scan(step, [x], [x], ())[1]


class ControlFlowScanCDist2(_Matrices):
    """The same, the matrix being an invariant next to a dummy state."""

    def forward(self, x: Tensor) -> object:
        def step(dummy: Tensor, row: Tensor, matrix: Tensor) -> list[Tensor]:
            return [dummy.clone(), _distances(row, matrix)]

        return scan(step, [x.new_zeros(1)], [x], (x.clone(),))[1]


class ControlFlowScanCDistXY(nn.Module):
    """The distances between the rows of two matrices. Both row counts and the width are dynamic."""

    def forward(self, x: Tensor, y: Tensor) -> object:
        def step(matrix: Tensor, row: Tensor) -> list[Tensor]:
            return [matrix.clone(), _distances(row, matrix)]

        return scan(step, [y], [x], ())[1]

    def input_sets(self) -> InputSets:
        return random_sets([(3, 4), (5, 4)], [(6, 7), (2, 7)])

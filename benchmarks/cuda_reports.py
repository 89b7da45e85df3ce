"""Wrong results that were reported on CUDA, as model builders. `triton_interpreter.py reports` runs them.

Each was written afresh from the report in PyTorch's issue tracker that REPORTS names, so credit for finding the faults
goes to the reporters. Its torch is model-labelled: the release that the report names, or else the last one before it.
"""

import torch
from torch.nn import functional

REPORTS = {
    "bucket_of_nan": (173133, "2.11.0"),
    "masked_lanes_added": (178871, "2.11.0"),
    "search_in_a_slice": (182343, "2.11.0"),
    "large_positions": (183901, "2.11.0"),
    "truncated_quotient": (184408, "2.11.0"),
    "angle_of_zero": (185696, "2.13.0"),
    "sign_of_log_probability": (187336, "2.13.0"),
    "sign_of_double_zero": (187935, "2.13.0"),
    "bessel_at_infinity": (188545, "2.13.0"),
    "tiny_modulus": (194345, "2.13.0"),
    "ties_in_bfloat16": (195214, "2.13.0"),
    "row_and_column_totals": (195845, "2.13.0"),
    "patched_then_cleared": (198094, "2.13.0"),
    "overhanging_window": (198119, "2.13.0"),
    "updated_then_mirrored": (198270, "2.13.0"),
}
TRAINED = {"overhanging_window"}


def bucket_of_nan():
    return lambda x, edges: torch.bucketize(x.rsqrt(), edges), (torch.randn(20), torch.linspace(0, 3, 7))


def masked_lanes_added():
    def total(values, offset, groups):
        return values.new_zeros(1, 1).scatter_reduce(0, groups[:, None], values + offset, "sum")

    return total, (torch.randn(37, 1), torch.tensor([0.5]), torch.zeros(37, dtype=torch.long))


def search_in_a_slice():
    def segment_of(starts, positions):
        return torch.searchsorted(starts[1:], positions, right=True)

    return segment_of, (torch.tensor([0, 4, 9, 14]), torch.arange(14))


def large_positions():
    return lambda x: torch.arange(len(x)) * torch.tensor([1_400_000_000]) + x, (torch.randint(9, (10,)),)


def truncated_quotient():
    divisors = torch.arange(20.0, 60.0)
    return lambda a, b: torch.div(a, b, rounding_mode="trunc"), (divisors * 29, divisors)


def angle_of_zero():
    return lambda x: torch.atan2(x, -x), (torch.tensor([0.0, 0.5, -2.0]).half(),)


def sign_of_log_probability():
    return lambda x: torch.ones_like(x).copysign(torch.special.log_ndtr(x)), (torch.tensor([90.0, 1.0]),)


def sign_of_double_zero():
    return lambda x: x.signbit(), (torch.tensor([-0.0, 0.0, 3.0, -2.0], dtype=torch.float64),)


def bessel_at_infinity():
    return lambda x: torch.special.bessel_y0(x), (torch.tensor([torch.inf, 1.0, 2.0], dtype=torch.float64),)


def tiny_modulus():
    return lambda a, b: a.remainder(b), (torch.tensor([2e10, 60000.0]), torch.tensor([1e-20, 7e-8]))


def ties_in_bfloat16():
    def ties(x):
        scaled = x / 11.3
        return (scaled == scaled.amax(-1, keepdim=True)).sum(-1)

    return ties, (torch.randn(4, 40_000).bfloat16(),)  # rows so long that their maximum is stored, and so rounded


def row_and_column_totals():
    def totals(x):
        shifted = x + 0.5
        return shifted.amax(1), shifted.sum(0)

    return totals, (torch.randn(301, 96),)


def patched_then_cleared():
    def patch(table, rows):
        patched = table.slice_scatter(rows, 0, 1, 3)
        table.zero_()
        return patched

    return patch, (torch.randn(5, 4), torch.randn(2, 4))


def overhanging_window():
    return lambda x: functional.avg_pool2d(x, 3, 3, ceil_mode=True), (torch.randn(2, 2, 8, 8, requires_grad=True),)


def updated_then_mirrored():
    def update(x):
        x[torch.arange(len(x))] = x * 3
        return x.add_(x.flip(0))

    return update, (torch.randn(256, 512),)

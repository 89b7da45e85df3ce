"""Update two rows of one table with a custom operator, and then combine them. After pytorch/pytorch#153389."""

import torch

torch.manual_seed(0)


@torch.library.custom_op("ledger::transfer", mutates_args=("payer", "payee"))
def transfer(payer: torch.Tensor, payee: torch.Tensor) -> None:
    payer -= 0.5
    payee += 0.25


@torch.library.custom_op("ledger::gap", mutates_args=("result",))
def gap(a: torch.Tensor, b: torch.Tensor, result: torch.Tensor) -> None:
    result.copy_(b - a)


@torch.compile
def settle(payer, payee, report):
    transfer(payer, payee)
    gap(payer[0], payee[0], report)


table, report = torch.rand(3, 4), torch.zeros(4)
for _ in range(3):
    settle(table[0], table[1], report)
    print(f"{table.sum():.3f} {report.sum():.3f}")

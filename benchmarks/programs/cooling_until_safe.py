"""Cool parts in a while_loop until all are safe, tallying the checks. After pytorch/pytorch#195966."""

import torch

torch.manual_seed(0)
checks = torch.zeros(())


@torch.compile
def cool(temperature):
    def too_hot(rounds, current):
        checks.add_(1)
        current.mul_(0.9)
        return current.max() > 40

    def ventilate(rounds, current):
        return rounds + 1, current - 2

    return torch.while_loop(too_hot, ventilate, (torch.tensor(0), temperature))


with torch.no_grad():
    for _ in range(3):
        parts = 60 + 30 * torch.rand(4)
        rounds, final = cool(parts)
        print(rounds.item(), final, parts, checks.item())

"""Find the first confident exit of each sample, or the last if that is refused. After pytorch/pytorch#185481."""

import torch

torch.manual_seed(0)


@torch.compile
def cost_of_first_exit(confidence, costs):
    exits = (confidence > 0.6).argmax(dim=1)
    return costs[exits].mean()


costs = torch.tensor([1.0, 2.5, 4.0, 8.0])
for batch in range(2):
    confidence = torch.rand(6, 4)
    confidence[:, -1] = 1.0
    try:
        cost = cost_of_first_exit(confidence, costs)
    except RuntimeError:
        cost = costs[-1]
    print(f"batch {batch}: cost {cost:.3f}")

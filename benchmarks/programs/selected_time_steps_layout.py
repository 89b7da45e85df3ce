"""Select time steps of permuted features for a consumer that needs dense memory. After pytorch/pytorch#168381."""

import torch

torch.manual_seed(0)


@torch.compile
def select_steps(features, bias, steps):
    by_time = features.permute(1, 2, 0).unsqueeze(2).relu() + bias
    return by_time.index_select(0, steps)


features, bias = torch.randn(5, 4, 5), torch.randn(4, 5, 1, 5)
for steps in ([2], [0, 3]):
    chosen = select_steps(features, bias, torch.tensor(steps))
    print(tuple(chosen.shape), chosen.stride(), chosen.is_contiguous())
    print([round(value, 3) for value in chosen.view(-1)[:6].tolist()], f"{chosen.sum():.2f}")

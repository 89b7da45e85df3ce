"""Find the document at which half of a packed batch's tokens are used up. After pytorch/pytorch#150613."""

import torch

torch.manual_seed(0)
torch._dynamo.config.capture_scalar_outputs = True


@torch.compile
def halfway_document(lengths):
    ends = lengths.cumsum(0)
    half = ends[-1].item() // 2
    return torch.searchsorted(ends, half)


for _ in range(3):
    lengths = torch.randint(5, 60, (9,))
    split = int(halfway_document(lengths))
    print(split, int(lengths[:split].sum()), int(lengths[split:].sum()))

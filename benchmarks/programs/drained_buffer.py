"""Return a patched copy of a buffer, and clear the buffer. After pytorch/pytorch#198096."""

import torch

torch.manual_seed(0)


@torch.compile
def drain(buffer, patch):
    result = torch.slice_scatter(buffer, patch, 0, 1, 3)
    buffer.zero_()
    return result


for _ in range(3):
    print(f"{drain(torch.rand(5, 3), torch.rand(2, 3)).sum():.3f}")

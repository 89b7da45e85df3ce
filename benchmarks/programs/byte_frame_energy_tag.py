"""Tag the brightest of three byte frames with a wrapping self product. After pytorch/pytorch#115261."""

import torch

torch.manual_seed(0)


@torch.compile
def merge(first, second, third):
    pair = torch.maximum(first, second)
    brightest = torch.maximum(pair, third).flatten()
    return pair + first, torch.cat([third, third]), brightest @ brightest


frames = torch.randint(0, 256, (3, 5, 7), dtype=torch.uint8)
boosted, doubled, tag = merge(*frames)
print(boosted[0].tolist(), tuple(doubled.shape))
print(tag.dtype, tag.item())

"""Works out a padded bucket length from the sizes of three inputs. After pytorch/pytorch#164385."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def bucket(frames, prompt):
    chunks = frames.shape[0] // 16
    slots = ((24 * prompt.shape[0] + 672) * chunks + 21) // 22
    return frames.new_ones(slots).sum() + prompt.sum(), slots


for n, m in ((40, 5), (70, 9)):
    total, slots = bucket(torch.randn(n), torch.ones(m))
    print(round(total.item(), 2), slots)

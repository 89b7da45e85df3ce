"""Makes one compiled frame-offset function for each hop length. After pytorch/pytorch#193876."""

import torch

torch.manual_seed(0)


def offsets_for(hop):
    def offsets(start):
        return start + torch.full((5,), hop, dtype=torch.long).cumsum(0)

    return torch.compile(offsets)


for hop in (80, 160, 256):
    print(hop, offsets_for(hop)(torch.randint(0, 100, (1,))).tolist())

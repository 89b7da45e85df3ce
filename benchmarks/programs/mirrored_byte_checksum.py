"""Sum the negated magnitudes of a repeated packet. After pytorch/pytorch#187018."""

import torch

torch.manual_seed(0)


@torch.compile
def checksum(packet):
    complement = packet.abs().neg()
    return torch.cat((complement, complement)).sum()


for _ in range(3):
    print(checksum(torch.randint(130, 250, (3,), dtype=torch.uint8)).item())

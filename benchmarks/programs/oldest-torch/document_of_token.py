"""Maps positions in a packed batch back to the documents they came from. After pytorch/pytorch#182343."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def owners(lengths, positions):
    offsets = F.pad(lengths, (1, 0)).cumsum(0)
    document = torch.searchsorted(offsets[1:], positions, right=True)
    return document, positions - offsets[document]


lengths = torch.randint(2, 6, (4,))
document, within = owners(lengths, torch.arange(int(lengths.sum())))
print(lengths.tolist())
print(document.tolist())
print(within.tolist())

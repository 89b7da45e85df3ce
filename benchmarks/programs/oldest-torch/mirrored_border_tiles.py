"""Pads channels-last tiles by reflection and hands them on as rows of pixels. After pytorch/pytorch#183770."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def add_border(tiles):
    return F.pad(tiles, (1, 1, 2, 2), mode="reflect")


tiles = torch.rand(2, 3, 6, 5).contiguous(memory_format=torch.channels_last)
padded = add_border(tiles)
print(tuple(padded.shape), "channels last:", padded.is_contiguous(memory_format=torch.channels_last))
in_memory_order = padded.as_strided((6,), (1,))
print("first values in the buffer", [round(v, 3) for v in in_memory_order.tolist()])

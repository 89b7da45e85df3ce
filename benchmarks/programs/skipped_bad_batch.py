"""Skip a batch whose lookup fails inside an autocast block. After pytorch/pytorch#195488."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)

table = torch.randn(10, 8)
projection = torch.randn(8, 8)


@torch.compile(backend="eager")
def embed(ids):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return F.embedding(ids, table) @ projection


for ids in ([1, 2], [3, 12], [4, 5]):
    try:
        features = embed(torch.tensor(ids)).float()
    except IndexError:
        print("skipped")
        continue
    similarity = features @ features.T
    print(similarity.dtype, f"{similarity[0, 0]:.2f}")

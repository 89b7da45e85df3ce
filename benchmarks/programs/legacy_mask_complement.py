"""Average the unpadded tokens, converting masks that cannot be subtracted. After pytorch/pytorch#195674."""

import torch

torch.manual_seed(0)


@torch.compile
def mean_of_real_tokens(states, padding):
    keep = 1 - padding
    return (states * keep).sum(1) / keep.sum(1)


states = torch.randn(3, 6)
padding = torch.arange(6) >= torch.tensor([[6], [4], [2]])
converted = 0
for mask in (padding.float(), padding):
    try:
        pooled = mean_of_real_tokens(states, mask)
    except RuntimeError:
        converted += 1
        pooled = mean_of_real_tokens(states, mask.float())
    print([round(value, 3) for value in pooled.tolist()])
print("masks converted:", converted)

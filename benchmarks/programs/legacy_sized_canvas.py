"""Make a blank canvas with the legacy constructor, sized like the features. After pytorch/pytorch#196467."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def features_and_canvas(x):
    features = x.relu() + 1
    canvas = torch.Tensor(features.shape).fill_(0.5)
    return features, canvas


for _ in range(3):
    features, canvas = features_and_canvas(torch.randn(3, 5))
    print(f"{features.sum():.3f} {canvas.sum():.3f}", tuple(canvas.shape))

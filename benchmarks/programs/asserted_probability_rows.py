"""Score batches of distributions, and drop those that fail an assertion. After pytorch/pytorch#106006."""

import torch

torch.manual_seed(0)


@torch.compile
def mean_entropy(probabilities):
    assert torch.all(probabilities > 0)
    return -(probabilities * probabilities.log()).sum(1).mean()


batches = [torch.randn(4, 5).softmax(1) for _ in range(3)]
batches[1][2, 0] = -0.1
for number, batch in enumerate(batches):
    try:
        print(number, f"{mean_entropy(batch):.3f}")
    except AssertionError:
        print(number, "dropped: not a distribution")
    except Exception:
        print(number, "unexpected failure, kept for a retry")

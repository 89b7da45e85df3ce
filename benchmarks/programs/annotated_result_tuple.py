"""Attach a diagnostic to a named tuple that a compiled function returns. After pytorch/pytorch#161610."""

from collections import namedtuple

import torch

torch.manual_seed(0)


class Prediction(namedtuple("Prediction", "mean spread")):
    confidence = 0.0


@torch.compile(backend="eager")
def predict(samples):
    result = Prediction(samples.mean(), samples.std())
    result.confidence = 1 / result.spread
    return result


for _ in range(3):
    prediction = predict(torch.randn(8))
    print(f"{prediction.mean:.3f} {prediction.confidence:.3f}")

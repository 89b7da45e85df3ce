"""Models from the user's TorchBench checkout, which is on the import path."""

import importlib
from typing import Any


def build(target: str, batch_size: int | None, trains: bool, device: str, **_: Any) -> tuple[Any, ...]:
    benchmark = importlib.import_module(f"torchbenchmark.models.{target}").Model(
        test="train" if trains else "eval", device=device, batch_size=batch_size
    )
    model, inputs = benchmark.get_module()
    if isinstance(inputs, dict):
        return model, (), inputs, {}
    return model, tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,), {}, {}

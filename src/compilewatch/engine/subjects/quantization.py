"""Quantize a model's weights with torchao."""

import importlib
from typing import Any

import torch

from compilewatch.engine.process.phases import Aborted

_NO_TORCHAO = (
    "torchao is not installed. Run `pip install torchao`, "
    'or add `packages = ["torchao"]` to the config if the stages have an environment of their own'
)


def quantize_model(model: Any, config_name: str, arguments: dict[str, Any]) -> None:
    """Apply a config class of `torchao.quantization` to the model's linear layers, in place."""
    try:
        quantization = importlib.import_module("torchao.quantization")
    except ModuleNotFoundError as error:
        is_absent = (error.name or "").startswith("torchao")
        raise Aborted("skipped", _NO_TORCHAO if is_absent else f"run `pip install {error.name}` for torchao") from None
    try:
        config = getattr(quantization, config_name)(**arguments)
    except (AttributeError, TypeError, ValueError) as error:
        raise Aborted("skipped", f"torchao does not accept the variant's `quantize`: {error}") from None
    if isinstance(model, torch.nn.Module):
        _replace_conv1d_by_linear(model)
        quantization.quantize_(model, config)
    if not quantized_elements(model):
        raise Aborted("skipped", f"the model has no linear layer that {config_name} quantizes")


def quantized_elements(model: Any) -> int:
    parameters = model.parameters() if isinstance(model, torch.nn.Module) else []
    return sum(each.numel() for each in parameters if type(each).__module__.startswith("torchao."))


def _replace_conv1d_by_linear(model: torch.nn.Module) -> None:
    """GPT-2's `Conv1D` is a linear layer with a transposed weight. torchao would pass over it."""
    for path, layer in list(model.named_modules()):
        if type(layer).__name__ == "Conv1D" and type(layer).__module__.startswith("transformers."):
            weight: Any = layer.weight
            linear = torch.nn.Linear(weight.size(0), weight.size(1), device="meta")
            linear.weight, linear.bias = torch.nn.Parameter(weight.T.contiguous()), layer.bias
            model.set_submodule(path, linear.train(layer.training))

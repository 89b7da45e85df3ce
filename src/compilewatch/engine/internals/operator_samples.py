"""torch's own list of operators and their sample inputs, which it calls OpInfo. Repro scripts copy this code."""

import functools
import importlib
import importlib.util
import sys
import types
import unittest
from typing import Any

import torch

_MOST_SAMPLES_READ = 200


@functools.cache
def operator_infos() -> dict[str, Any]:
    """Return each operator's OpInfo by name, and undo what importing torch's tests does to the process."""
    if "expecttest" not in sys.modules and not importlib.util.find_spec("expecttest"):
        # torch's tests need that package only for the base class of their test cases, which we never run.
        stand_in = sys.modules["expecttest"] = types.ModuleType("expecttest")
        vars(stand_in).update(TestCase=unittest.TestCase)
    samples: Any = importlib.import_module("torch.testing._internal.common_methods_invocations")
    torch.backends.flags_frozen.__globals__["__allow_nonbracketed_mutation_flag"] = True
    samples.wrapper_set_seed = _without_seeding  # seeding would break the graph, and the check sets seeds itself
    return {info.full_name: info for info in samples.op_db}


def dtype_for(info: Any, wanted: str | None, device: str) -> torch.dtype | None:
    """Return that dtype, or else the most usual one, if the operator takes it on this device."""
    choices = [getattr(torch, wanted)] if wanted else [torch.float32, torch.int64, torch.complex64]
    return next((each for each in choices if each in info.supported_dtypes(device)), None)


def samples_of(info: Any, dtype: torch.dtype, device: str, *, trains: bool) -> list[tuple[tuple[Any, ...], Any]]:
    """Return the args and kwargs of the operator's samples."""
    has_gradients = trains and info.supports_autograd and dtype in info.supported_backward_dtypes(device)
    requires_grad = has_gradients and (dtype.is_floating_point or dtype.is_complex)
    samples = zip(range(_MOST_SAMPLES_READ), info.sample_inputs(device, dtype, requires_grad), strict=False)
    return [((sample.input, *sample.args), sample.kwargs) for _, sample in samples]


def _without_seeding(operator: Any, *args: Any, **kwargs: Any) -> Any:
    return operator(*args, **kwargs)

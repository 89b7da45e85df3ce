"""Give small tensors the kernels that Inductor keeps for large ones. A script does so on a real GPU too."""

import contextlib
import inspect
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.ir import Reduction


def lower_thresholds() -> contextlib.ExitStack:
    """Make Inductor fuse, split and loop its reductions as for larger tensors, until the result is closed."""
    num_splits = Reduction.num_splits

    def split_sooner(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(num_splits).bind(*args, **kwargs).arguments
        hint, split = num_splits(**given)
        is_along_one_axis = given["ranges"] and len(given["reduction_ranges"]) == 1
        if split != 1 or is_along_one_axis:  # a split would keep those from the fusions that they get when large
            return hint, split
        return num_splits(**given | {"reduction_numel": 8 * given["reduction_numel"]})

    settings = {"triton.mix_order_reduction_non_strict_mode": True, "triton.persistent_reductions": False}
    stack = contextlib.ExitStack()
    stack.enter_context(torch._inductor.config.patch(settings))
    stack.enter_context(patch.object(Reduction, "num_splits", staticmethod(split_sooner)))
    return stack

"""Load weights as if torch.compile had not wrapped any module.

The wrapper puts `_orig_mod.` into each weight's name, so `load_state_dict(strict=False)` can silently load nothing. A
run with the compiler off keeps the wrapper, because programs refer to it, but must not share that fault.
"""

import contextlib
import itertools
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any
from unittest.mock import patch

import torch

_PREFIX = "_orig_mod."


def ignoring_wrappers() -> contextlib.AbstractContextManager[Any]:
    load_state_dict = torch.nn.Module.load_state_dict

    def load(module: torch.nn.Module, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        return load_state_dict(module, _with_names_of(module, state_dict), *args, **kwargs)

    return patch.object(torch.nn.Module, "load_state_dict", load)


def _with_names_of(module: torch.nn.Module, state_dict: Any) -> Any:
    if not isinstance(state_dict, Mapping):
        return state_dict
    tensors = module.named_parameters(remove_duplicate=False), module.named_buffers(remove_duplicate=False)
    missing = {name.replace(_PREFIX, ""): name for name, _ in itertools.chain(*tensors) if name not in state_dict}
    new_names = {name: missing.get(str(name).replace(_PREFIX, ""), name) for name in state_dict}
    if all(old == new for old, new in new_names.items()):
        return state_dict
    renamed = OrderedDict((new_names[name], value) for name, value in state_dict.items())
    vars(renamed).update(getattr(state_dict, "__dict__", {}))  # the modules' versions
    return renamed

"""Save and restore autograd's modes, which decide how a call runs."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.engine.internals import replay

_AUTOCAST_DEVICES = ("cpu", "cuda")


class AutogradModes:
    """Whether gradients, inference mode and autocast are on, at the moment when this is created."""

    def __init__(self) -> None:
        self.grad, self._inference = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        self.autocast = {
            device: torch.get_autocast_dtype(device)
            for device in _AUTOCAST_DEVICES
            if torch.is_autocast_enabled(device)
        }

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            contexts: list[Any] = [
                lambda: torch.inference_mode(self._inference),
                lambda: torch.set_grad_enabled(self.grad),
                lambda: torch.autograd.set_multithreading_enabled(False),  # the replay is contained in this thread only
                replay.without_saved_tensor_hooks,
            ]
            for context in contexts:
                stack.enter_context(context())
            for device in {*self.autocast, *filter(torch.is_autocast_enabled, _AUTOCAST_DEVICES)}:
                dtype = self.autocast.get(device)
                stack.enter_context(torch.autocast(device, dtype, enabled=dtype is not None, cache_enabled=False))
            yield

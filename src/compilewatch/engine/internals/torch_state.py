"""Read and set the modes and global settings that decide how torch runs a call."""

import contextlib
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch._dynamo import compiled_autograd

from compilewatch.engine.origins import Origin, origin_of_module

_AUTOCAST_DEVICES = ("cpu", "cuda")
# A setting's name in messages, and how to read and to write it.
_SETTINGS: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
    "torch.is_grad_enabled()": (torch.is_grad_enabled, torch._C._set_grad_enabled),
    "torch.get_default_dtype()": (torch.get_default_dtype, torch.set_default_dtype),
    "torch.get_deterministic_debug_mode()": (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    "torch.is_autocast_cache_enabled()": (torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
}
for _device in _AUTOCAST_DEVICES:
    _SETTINGS[f"torch.is_autocast_enabled({_device!r})"] = (
        partial(torch.is_autocast_enabled, _device),
        partial(torch.set_autocast_enabled, _device),
    )
    _SETTINGS[f"torch.get_autocast_dtype({_device!r})"] = (
        partial(torch.get_autocast_dtype, _device),
        partial(torch.set_autocast_dtype, _device),
    )
for _kernel in ("flash", "mem_efficient", "math", "cudnn"):
    _SETTINGS[f"torch.backends.cuda.{_kernel}_sdp_enabled()"] = (
        getattr(torch.backends.cuda, f"{_kernel}_sdp_enabled"),
        getattr(torch.backends.cuda, f"enable_{_kernel}_sdp"),
    )


def read_settings() -> dict[str, Any]:
    return {name: read() for name, (read, _) in _SETTINGS.items()}


def _write_settings(values: dict[str, Any]) -> None:
    for name, (read, write) in _SETTINGS.items():
        if read() != values[name]:  # some are shared with other threads, so leave alone what is right
            write(values[name])


class TorchState:
    """The modes and settings at the moment when this is created."""

    def __init__(self) -> None:
        self.settings = read_settings()
        self.is_grad_enabled = torch.is_grad_enabled()
        self._inference = torch.is_inference_mode_enabled()
        self._runs_subclass_overrides = torch._C._is_torch_function_enabled()
        pack, _ = torch._C._autograd._top_saved_tensors_default_hooks(True) or (None, None)
        # Torch's own hooks, for checkpointing and offloading, give back exactly what was saved.
        self.may_alter_saved_tensors = pack is not None and not _is_torchs_hook(pack)
        self.autocast = {
            device: torch.get_autocast_dtype(device)
            for device in _AUTOCAST_DEVICES
            if torch.is_autocast_enabled(device)
        }

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Run a block in this state, hidden from the program's own hooks. Whatever the block changes is put back."""
        before, nesting = read_settings(), _autocast_nesting()
        with contextlib.ExitStack() as stack:
            stack.callback(_set_autocast_nesting, nesting)  # a graph that raises does not leave its `with` blocks
            stack.callback(_write_settings, before)
            stack.enter_context(torch.inference_mode(self._inference))
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))  # only this thread is contained
            if not self._runs_subclass_overrides:
                stack.enter_context(torch._C.DisableTorchFunctionSubclass())
            if torch._C._autograd._top_saved_tensors_default_hooks(True) is not None:
                # Activation checkpointing counts the tensors that are saved.
                stack.enter_context(torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda each: each))
            if uses_compiled_autograd():
                stack.enter_context(compiled_autograd._disable())
            # Autocast's cache is shared with the program, and would keep the copies alive.
            _write_settings(self.settings | {"torch.is_autocast_cache_enabled()": False})
            yield


def uses_compiled_autograd() -> bool:
    """Return whether a backward pass that starts now is compiled."""
    return bool(compiled_autograd.compiled_autograd_enabled)


def _is_torchs_hook(hook: Any) -> bool:
    return type(hook) is types.FunctionType and origin_of_module(hook.__module__) is Origin.FOUNDATION


def _autocast_nesting() -> int:
    torch.autocast_increment_nesting()
    return torch.autocast_decrement_nesting()


def _set_autocast_nesting(depth: int) -> None:
    while _autocast_nesting() > depth:
        torch.autocast_decrement_nesting()
    while _autocast_nesting() < depth:
        torch.autocast_increment_nesting()

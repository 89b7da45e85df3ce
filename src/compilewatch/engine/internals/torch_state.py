"""Read and set the modes and global settings that decide how torch runs a call."""

import contextlib
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch._dynamo import compiled_autograd
from torch.autograd import forward_ad

from compilewatch.engine.origins import Origin, origin_of_module

_AUTOCAST_DEVICES = ("cpu", "cuda")


def _disable_saved_tensors_hooks(message: str | None) -> None:
    if message is None:
        torch._C._autograd._saved_tensors_hooks_enable()
    else:
        torch._C._autograd._saved_tensors_hooks_disable(message, False)


# A setting's name in messages, and how to read and to write it. Dynamo traces changes to these, and so it can lose one.
_SETTINGS: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
    "torch.is_grad_enabled()": (torch.is_grad_enabled, torch._C._set_grad_enabled),
    "torch.get_default_dtype()": (torch.get_default_dtype, torch.set_default_dtype),
    "torch.get_deterministic_debug_mode()": (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    "torch.is_autocast_cache_enabled()": (torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
    "the state of __torch_function__": (torch._C._get_torch_function_state, torch._C._set_torch_function_state),
    "whether forward-mode gradients are on": (torch._C._is_fwd_grad_enabled, torch._C._set_fwd_grad_enabled),
    "the reason that saved-tensor hooks are off": (
        torch._C._autograd._saved_tensors_hooks_get_disabled_error_message,
        _disable_saved_tensors_hooks,
    ),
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
# Contexts that nest: how to read the depth, and how to leave one. They cannot be entered again for a later replay.
_DEPTHS: dict[str, tuple[Callable[[], int], Callable[[], Any]]] = {
    "the forward-mode level": (lambda: forward_ad._current_level, forward_ad.exit_dual_level),
    "the depth of torch.func transforms": (
        torch._C._functorch.get_dynamic_layer_stack_depth,
        torch._C._functorch.pop_dynamic_layer_stack,
    ),
    "the number of torch function modes": (torch._C._len_torch_function_stack, torch._C._pop_torch_function_stack),
}


def read_depths() -> dict[str, int]:
    return {name: read() for name, (read, _) in _DEPTHS.items()}


def _leave_down_to(depths: dict[str, int]) -> None:
    for name, (read, leave) in _DEPTHS.items():
        for _ in range(read() - depths[name]):
            leave()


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
            stack.callback(_leave_down_to, read_depths())
            stack.enter_context(torch.inference_mode(self._inference))
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))  # only this thread is contained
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

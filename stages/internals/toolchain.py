"""The costs that any first compile has, paid once in the parent so that no model is billed for them."""

import contextlib
import functools
import importlib

import torch
from torch._inductor import codecache, config, decomposition


def preload(device: str, *, compile_once: bool) -> None:
    """Fill per-process caches that forked children inherit. It starts no thread and does not touch CUDA."""
    _hash_the_compilers()
    if compile_once and device == "cpu":
        _compile_on_one_thread()


def warm_up(device: str) -> None:
    """Compile something small. The first time in an environment, this probes the CPU and precompiles headers."""
    layers = torch.nn.Sequential(torch.nn.Linear(64, 64, device="meta"), torch.nn.GELU()).to_empty(device=device)
    # Without the graph cache, so that the passes and code generators load too. The native code is still cached.
    with torch.no_grad(), config.patch(fx_graph_cache=False):
        torch.compile(layers)(torch.zeros(4, 64, device=device))
    torch.compiler.reset()


@functools.cache
def _hash_the_compilers() -> None:
    importlib.import_module("torch._inductor.compile_fx")
    codecache.torch_key()
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("torch._inductor.runtime.triton_compat").triton_key()


@functools.cache
def _compile_on_one_thread() -> None:
    torch.set_num_threads(1)
    with config.patch(compile_threads=1):
        warm_up("cpu")
    decomposition.fast_random_decomps.cache_clear()  # or those that a model registers would be ignored

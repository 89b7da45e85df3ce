"""Pay the one-time costs of a first compile in advance, so that they are not counted in any model's compile time."""

import contextlib
import functools
import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import torch
from torch._inductor import async_compile, codecache, config, cpu_vec_isa, decomposition

from compilewatch.engine.internals import inductor


@functools.cache
def preload_compiler() -> None:
    """Import Inductor and compute its cache keys. This starts no thread and does not initialize CUDA."""
    importlib.import_module("torch._inductor.compile_fx")
    codecache.torch_key()
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("torch._inductor.runtime.triton_compat").triton_key()


def probe_cpu() -> None:
    """Test the CPU's vector instruction sets all at once. Inductor would compile one test program after another."""
    features = set(cpu_vec_isa.x86_isa_checker())
    with ThreadPoolExecutor() as pool:
        for isa in cpu_vec_isa.supported_vec_isa_list:
            if features.issuperset(str(isa).split()):
                pool.submit(bool, isa)  # a test that raises is repeated by the first compile, which reports it


def warm_up(torch_device: str) -> None:
    """Compile a small model. The first time in an environment, this probes the CPU and precompiles headers."""
    layers = torch.nn.Sequential(torch.nn.Linear(64, 64, device="meta"), torch.nn.GELU()).to_empty(device=torch_device)
    # Without the graph cache, so that the passes and code generators are loaded too. Native code is still cached.
    with torch.no_grad(), config.patch(fx_graph_cache=False):
        torch.compile(layers)(torch.zeros(4, 64, device=torch_device))
    torch.compiler.reset()


def warm_up_after_fork(torch_device: str, cache: Path) -> None:
    """Warm up on an accelerator, which the parent cannot do for its children. The case's own cache is left empty."""
    with patch.dict(os.environ):
        inductor.use_cache(cache)
        warm_up(torch_device)
    decomposition.fast_random_decomps.cache_clear()
    async_compile.AsyncCompile.wait_pool_ready()  # until then, Inductor would compile one Triton kernel at a time


@functools.cache
def warm_up_before_fork() -> None:
    """Warm up on the CPU with a single thread, so that this process can still be forked."""
    torch.set_num_threads(1)
    with config.patch(compile_threads=1):
        warm_up("cpu")
    decomposition.fast_random_decomps.cache_clear()  # or decompositions that a model registers would be ignored

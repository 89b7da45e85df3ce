"""Seed the random number generators that a model may use."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def seed_all(seed: int) -> None:
    """Seed the generators of torch, Python and NumPy."""
    torch.manual_seed(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


@contextmanager
def restoring_generators() -> Iterator[None]:
    """Put those generators back on exit, so that a program that is being checked draws the numbers it would have."""
    numpy = sys.modules.get("numpy")
    python_state, numpy_state = random.getstate(), numpy and numpy.random.get_state()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        if not gpus:  # CUDA applies the last seed when it starts, and that is now ours
            torch.cuda.manual_seed_all(torch.initial_seed())
        random.setstate(python_state)
        if numpy:
            numpy.random.set_state(numpy_state)

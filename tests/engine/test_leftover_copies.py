"""A garbage collection is slow, so it must not be repeated for copies that are still in use."""

import torch

from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.tensor_copier import LeftoverCopies, TensorCopier


def large_copy():
    return TensorCopier(MemoryLimit(generous=True), lambda *_: False, with_gradients=False)(torch.empty(5 << 20))


def test_only_copies_made_since_the_last_collection_ask_for_another():
    leftovers, waiting = LeftoverCopies(), [large_copy()]
    assert leftovers.are_large()
    leftovers.collect()
    assert not leftovers.are_large()
    waiting.clear()
    assert not leftovers.are_large()
    waiting.append(large_copy())
    assert leftovers.are_large()

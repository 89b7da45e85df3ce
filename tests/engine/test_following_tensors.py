"""A check notices what the program does to a tensor that it has not copied."""

import weakref

import pytest
import torch

from compilewatch.engine.replay.tensor_copier import BorrowedTensor, ChangeDetector

CHANGES = {
    "halved": lambda x: x.mul_(0.5),
    "negated": lambda x: x.neg_(),
    "rolled": lambda x: x.copy_(x.roll(1, -1)),
    "one element": lambda x: x[-1, -1].add_(1),
}
VIEWS = {"whole": lambda x: x, "transposed": lambda x: x.t(), "columns": lambda x: x[:, 512:]}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
def test_a_change_that_autograd_misses_is_seen(change, view, dtype):
    whole = torch.randn(512, 1024, dtype=dtype, generator=torch.Generator().manual_seed(0))
    borrowed = BorrowedTensor(tensor := VIEWS[view](whole))
    assert borrowed.is_unchanged()
    CHANGES[change](tensor.data)
    assert not borrowed.is_unchanged()


def test_a_change_beside_a_view_is_not_a_change_of_it():
    whole = torch.ones(512, 1024)
    borrowed = BorrowedTensor(whole[:, 512:])
    whole[:, :512] = 2
    assert borrowed.is_unchanged()


def test_following_changes_does_not_keep_the_memory():
    detector = ChangeDetector(tensor := torch.ones(8))
    assert not detector.has_changed()
    tensor.add_(1)
    memory = weakref.ref(tensor.untyped_storage())
    del tensor
    assert detector.has_changed() and memory() is None

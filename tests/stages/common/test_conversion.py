"""Inputs keep their layout and sharing on another device, for which `meta` stands in, and in another dtype."""

import pytest
import torch

from compilewatch.engine.conversion import move_to

VIEWS = {
    "whole": lambda x: x,
    "offset": lambda x: x[2:],
    "gaps": lambda x: x[:, 1::2],
    "transposed": lambda x: x.T[1:],
    "expanded": lambda x: x[3].expand(5, 8),
    "overlapping": lambda x: x.flatten().unfold(0, 4, 1),
    "scalar": lambda x: x[1, 1],
    "detached": lambda x: x[1:, ::2].detach().requires_grad_(),
}
TARGETS = [("meta", None), ("meta", torch.bfloat16), ("cpu", torch.float64), ("cpu", torch.bfloat16)]


def layout(tensor):
    return tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.requires_grad, tensor._base is None


@pytest.mark.parametrize(("device", "dtype"), TARGETS)
def test_views_of_one_storage(device, dtype):
    x = torch.randn(6, 8)
    views = [view(x) for view in VIEWS.values()]
    *moved, apart = move_to(None, [*views, x.clone()], device, dtype)
    for old, new in zip(views, moved, strict=True):
        assert (layout(new), new.device.type, new.dtype) == (layout(old), device, dtype or old.dtype)
        assert new.is_leaf and new.untyped_storage() is moved[0].untyped_storage()
        assert new.is_meta or new.equal(old.to(dtype))
    assert apart.untyped_storage() is not moved[0].untyped_storage()


def test_views_with_other_dtypes_and_flags_still_share_on_another_device():
    z = torch.randn(4, 2, dtype=torch.complex64)
    views = [z, z.conj(), z.conj().imag, z.real, z.view(torch.int32)[1:]]
    moved = move_to(None, views, "meta", None)
    for old, new in zip(views, moved, strict=True):
        assert layout(new)[:3] == layout(old)[:3]
        assert (new.dtype, new.is_conj(), new.is_neg()) == (old.dtype, old.is_conj(), old.is_neg())
        assert new.untyped_storage() is moved[0].untyped_storage()
    assert move_to(None, views, "cpu", torch.float64)[2].equal(-z.imag.double())


@pytest.mark.parametrize(("device", "dtype"), TARGETS)
def test_a_model_still_shares_with_itself_and_its_inputs(device, dtype):
    flat, model = torch.randn(12), torch.nn.Module()
    model.weight, model.table = torch.nn.Parameter(flat[:8]), flat[6:10]
    model.register_buffer("cache", flat[4:])
    [given] = move_to(model, [flat[::3]], device, dtype)
    tensors = [model.weight, model.cache, model.table, given]
    assert [(each.storage_offset(), *each.stride()) for each in tensors] == [(0, 1), (4, 1), (6, 1), (0, 3)]
    assert all(each.untyped_storage() is given.untyped_storage() and each.device.type == device for each in tensors)
    assert isinstance(model.weight, torch.nn.Parameter) and model.weight.requires_grad


def test_tensors_that_need_no_change_are_kept():
    inputs = [torch.arange(6)[::2], torch.randn(3, dtype=torch.float64)]
    assert all(new is old for new, old in zip(move_to(None, inputs, "cpu", torch.float64), inputs, strict=True))

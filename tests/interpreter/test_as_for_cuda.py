"""The kernels that are interpreted are those that Inductor generates for CUDA tensors. Fake ones need no GPU."""

import contextlib
from unittest.mock import patch

import pytest
import torch
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import scheduler
from torch._inductor.compile_fx import compile_fx
from torch._inductor.graph import GraphLowering
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from triton_programs import kernel_lines, programs

from compilewatch.engine.internals.triton_interpreter import as_h100, interpreting

pytestmark = pytest.mark.slow


class Generated(BaseException):
    pass


def stop_with_the_code(graph):
    raise Generated(graph.codegen()[0].value)


def kernels_of(function, args, device):
    with FakeTensorMode(shape_env=ShapeEnv()):
        fakes = [torch.empty(each.shape, dtype=each.dtype, device=device) for each in args]
    with (
        interpreting(),
        torch._inductor.config.patch(joint_graph_constant_folding=False, shape_padding=False),  # they run operators
        patch.object(GraphLowering, "compile_to_module", stop_with_the_code),
        torch.no_grad(),
        pytest.raises(Generated) as generated,
    ):
        compile_fx(make_fx(lambda *inputs: [function(*inputs)], tracing_mode="fake")(*fakes), fakes)
    return kernel_lines(generated.value.args[0])


@pytest.mark.parametrize("function", programs(), ids=lambda function: function.__name__)
def test_the_kernels_are_the_same(function, monkeypatch):
    imitated = kernels_of(function, programs()[function], "cpu")
    monkeypatch.setattr(as_h100, "functions_choosing_by_device", dict)  # so that Inductor's own code decides
    monkeypatch.setattr(scheduler, "has_triton", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (9, 0))
    monkeypatch.setattr(CudaInterface, "raise_if_triton_unavailable", lambda *_: None)
    for owner in (torch.cuda, CudaInterface):
        monkeypatch.setattr(owner, "device", lambda *_: contextlib.nullcontext())
        monkeypatch.setattr(owner, "is_bf16_supported", lambda *_, **__: True)
    assert imitated and imitated == kernels_of(function, programs()[function], "cuda:0")

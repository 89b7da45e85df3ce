"""Spread a model over the ranks with DistributedDataParallel or FSDP."""

from collections import Counter
from typing import Any

import torch

from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.ranks import rank_count
from compilewatch.engine.subjects.instance import ModelSettings


class _Caller(torch.nn.Module):
    """Dynamo does not start tracing in torch's own modules, such as `Sequential`, once DDP or FSDP calls them."""

    def __init__(self, called: torch.nn.Module) -> None:
        super().__init__()
        self.called = called

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.called(*args, **kwargs)


def parallelize(model: torch.nn.Module, settings: ModelSettings) -> Any:
    """Return what to call in place of the model. As in torch's own examples, it is compiled after it is wrapped."""
    variant = settings.variant
    if not any(each.requires_grad for each in model.parameters()):
        raise Aborted("skipped", f"{variant.parallel} needs a module with parameters to train")
    arguments: dict[str, Any] = dict(variant.parallel_arguments)
    model = _Caller(model) if model.forward.__module__.startswith("torch.nn.") else model
    if variant.parallel == "ddp":
        # Without this, DDP refuses a model that has a parameter which its outputs do not use, as many have.
        return torch.nn.parallel.DistributedDataParallel(model, **{"find_unused_parameters": True, **arguments})

    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    mesh = init_device_mesh(settings.device, (rank_count(),))
    for module in (*_repeated_blocks(model), model):
        fully_shard(module, mesh=mesh, **arguments)
    return model


def reshard(model: Any) -> None:
    """Put FSDP's shards back in place. A forward pass leaves the whole parameters there, for the backward pass."""
    for module in model.modules():
        if type(module).__module__.startswith("torch.distributed.fsdp"):
            module.reshard()


def unsharded(tensor: Any) -> Any:
    """Return the whole of a tensor that FSDP has sharded. Every rank must call this."""
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def own_shard(tensor: Any) -> Any:
    """Return this rank's part of a tensor that FSDP has sharded. They share their memory."""
    return tensor.detach().to_local() if hasattr(tensor, "to_local") else tensor


def _repeated_blocks(model: torch.nn.Module) -> list[torch.nn.Module]:
    """Return the layers in the outermost lists, such as a transformer's blocks, unless they share a parameter."""
    uses = Counter(id(each) for _, each in model.named_parameters(remove_duplicate=False))

    def blocks_in(module: torch.nn.Module) -> list[torch.nn.Module]:
        if isinstance(module, torch.nn.ModuleList):
            return [each for each in module if not isinstance(each, torch.nn.ModuleList | torch.nn.ModuleDict)]
        return [block for child in module.children() for block in blocks_in(child)]

    return [block for block in blocks_in(model) if {uses[id(each)] for each in block.parameters()} == {1}]

"""Notice when the program asks for the gradient of a result that another result was computed from.

In eager, that gradient includes what flows through the other result. A compiled graph is one node for autograd, so
there it does not. This matters only if the program looks, with `retain_grad`, a hook or `autograd.grad`.
"""

import weakref
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.engine.internals import autograd
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.watch.functions import WatchedCall

_MAX_OUTPUTS = 64
Feeds = set[tuple[str, str]]  # the paths of an output, and of another that autograd knows to depend on it


@dataclass(frozen=True)
class _CutPath:
    intermediate: weakref.ref[torch.Tensor]
    later: autograd.Edge  # the result that was computed from it
    call: WatchedCall
    paths: tuple[str, str]


_cut_paths: list[_CutPath] = []


def feeds_among(outputs: dict[str, Any], first_node: int = 0) -> Feeds:
    """Return which outputs feed which, through the autograd nodes from this sequence number on."""
    made = {path: each for path, each in outputs.items() if torch.is_tensor(each) and each.grad_fn is not None}
    if not 1 < len(made) <= _MAX_OUTPUTS:
        return set()
    feeds = set()
    for later, tensor in made.items():
        nodes = autograd.nodes_since(first_node, [tensor.grad_fn])
        edges = {autograd.edge_to(*each) for node in nodes for each in node.next_functions}
        feeds |= {(path, later) for path, each in made.items() if autograd.edge_of(each) in edges}
    return feeds


def follow_cut_paths(call: WatchedCall, in_eager: Feeds, outputs: dict[str, Any], first_node: int) -> None:
    """Remember the real outputs that feed another only in eager."""
    _cut_paths[:] = [each for each in _cut_paths if each.intermediate() is not None]
    for path, later in sorted(in_eager - feeds_among(outputs, first_node)) if in_eager else ():
        if all(torch.is_tensor(outputs.get(each)) and outputs[each].grad_fn for each in (path, later)):
            _cut_paths.append(
                _CutPath(weakref.ref(outputs[path]), autograd.edge_of(outputs[later]), call, (path, later))
            )


def lost_gradient(roots: Any, inputs: Any) -> tuple[WatchedCall, str, str] | None:
    """Return the call, the output and a description, if this backward pass is going to lose a wanted gradient."""
    wanted = [each for each in _cut_paths if _is_looked_at(each.intermediate(), inputs)]
    reached = autograd.edges_below(roots) if wanted else set()
    for cut in (each for each in wanted if each.later in reached):
        path, later = cut.paths
        detail = f"the gradient of {path} lacks what flows through {later}, since one compiled graph computes both"
        return cut.call, path, detail
    return None


def _is_looked_at(tensor: torch.Tensor | None, inputs: Any) -> bool:
    if tensor is None:
        return False
    # FSDP and the like put hooks on every output, only to learn when the backward pass starts.
    codes = [getattr(getattr(hook, "func", hook), "__code__", None) for hook in autograd.tensor_hooks(tensor)]
    has_users_hook = any(code is None or origin_of_file(code.co_filename) is Origin.USER for code in codes)
    return tensor.retains_grad or has_users_hook or any(tensor is each for each in inputs)

"""Look at autograd's graph, and at the backward pass that is running."""

import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

import torch

Edge = tuple[int, int]  # the id of an autograd node or of a leaf, and which of the node's results it is


def edge_of(tensor: torch.Tensor) -> Edge:
    return (id(tensor), 0) if tensor.grad_fn is None else (id(tensor.grad_fn), tensor.output_nr)


def edge_to(node: Any, number: int) -> Edge:
    """Return the edge for an entry of `next_functions`."""
    return id(getattr(node, "variable", node)), number


def sequence_number(node: Any) -> int:
    """Return a node's place in the order of creation. A backward pass runs the later nodes first."""
    return int(node._sequence_nr())


def nodes_since(number: int, roots: Iterable[Any]) -> list[Any]:
    """Return the nodes below these, themselves included, that were made from this sequence number on."""
    waiting, found = list(roots), {}
    while waiting:
        node = waiting.pop()
        if id(node) not in found and is_since(number, node):
            found[id(node)] = node
            waiting += [target for target, _ in node.next_functions]
    return list(found.values())


def edges_below(roots: Iterable[Any]) -> set[Edge]:
    """Return every edge that a backward pass from these tensors can reach, theirs included."""
    tensors = [each for each in roots if isinstance(each, torch.Tensor)]
    nodes = nodes_since(0, [tensor.grad_fn for tensor in tensors])
    return {*map(edge_of, tensors), *(edge_to(*each) for node in nodes for each in node.next_functions)}


def is_since(number: int, node: Any) -> bool:
    """Return whether a node was made from this sequence number on. One that stands for a leaf was not."""
    return node is not None and not hasattr(node, "variable") and sequence_number(node) >= number


def tensor_hooks(tensor: torch.Tensor) -> list[Any]:
    return list((tensor._backward_hooks or {}).values())


def is_in_backward_pass() -> bool:
    return torch._C._current_graph_task_id() != -1


def keeps_graph() -> bool:
    """Return whether the running backward pass has `retain_graph`."""
    return bool(torch._C._autograd._get_current_graph_task_keep_graph())


def is_whole_backward_pass() -> bool:
    """Return whether the running backward pass computes all gradients, unlike `torch.autograd.grad`."""
    return bool(torch.autograd._is_checkpoint_valid())


def wants_gradient(node: Any) -> bool:
    """Return whether the running backward pass uses what is sent to this node. `autograd.grad` uses only some."""
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # it refuses the very leaves that `autograd.grad` was asked about
        return True


def after_backward_pass(function: Any) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(function)


def waits_for_backward_pass(frame: FrameType) -> bool:
    """Return whether a thread's innermost frame only waits, while autograd's thread for a GPU does the work."""
    return frame.f_code.co_name == "_engine_run_backward"


def version_of(tensor: torch.Tensor) -> int:
    """Return how often autograd has seen a tensor change in place."""
    return 0 if tensor.is_inference() else int(tensor._version)


def is_from_compiled_backward(error: BaseException) -> bool:
    return any(map(_is_aot_autograd, _frames(error)))


def is_compiled_backwards_own(error: BaseException) -> bool:
    """Return whether the compiled backward pass raised this for a reason that eager cannot have.

    Eager can refuse a saved tensor that was changed or freed, and any operator can refuse its arguments.
    """
    if isinstance(error, torch._dynamo.exc.TorchDynamoException):
        return True
    # `torch._check` raises for its caller.
    frames = [each for each in _frames(error) if each.filename != torch.__file__]
    return _is_aot_autograd(frames[-1]) and not is_about_saved_tensors(error)


def is_about_saved_tensors(error: BaseException) -> bool:
    """Autograd raises a plain RuntimeError for a saved tensor that was changed or freed, so only its text tells."""
    return any(text in str(error) for text in ("modified by an inplace operation", "through the graph a second time"))


def is_frozen_view(value: Any) -> bool:
    """Return whether this is a view that autograd does not allow to be changed in place."""
    if not (isinstance(value, torch.Tensor) and value.requires_grad and value._is_view()):
        return False
    bindings: Any = torch._C._autograd
    return bool(bindings._get_creation_meta(value) != bindings.CreationMeta.DEFAULT)


def is_about_a_compiled_view(error: BaseException) -> bool:
    """Return whether autograd has refused to change a compiled graph's result in place. Only the text tells."""
    return all(text in str(error) for text in ("of CompiledFunction", "is a view and", "modified inplace"))


def _frames(error: BaseException) -> traceback.StackSummary:
    return traceback.extract_tb(error.__traceback__)


def _is_aot_autograd(frame: traceback.FrameSummary) -> bool:
    return "/_functorch/_aot_autograd/" in frame.filename

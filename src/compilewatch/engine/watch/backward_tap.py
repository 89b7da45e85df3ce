"""Listen to the program's own backward pass where it enters and leaves one compiled call or graph.

Running the compiled backward pass ourselves is not safe: it may overwrite the tensors that the program's will need.
"""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from compilewatch.engine.internals import autograd, dynamo
from compilewatch.engine.internals.autograd import Edge
from compilewatch.engine.internals.interception import hidden_from_dynamo
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.replay.tensor_copier import BorrowedTensor
from compilewatch.engine.tensors import plain_parts
from compilewatch.engine.watch.functions import WatchedCall

Gradients = dict[str, torch.Tensor]  # by the path of the tensor
waiting_taps: weakref.WeakSet["BackwardTap"] = weakref.WeakSet()


class BackwardTap:
    """Create it just before the real call, with the tensors that the call can reach. Then call `attach`.

    Only autograd's graph keeps a tap alive, so it goes when the program drops that graph. The tap itself holds only the
    ids of the call's nodes: a node that held itself through its own hook would never be freed.
    """

    def __init__(self, call: WatchedCall, tensors: dict[str, torch.Tensor]) -> None:
        self.call = call
        inputs = _first_paths({path: each for path, each in tensors.items() if each.requires_grad})
        self._input_nodes = [tensor.grad_fn for tensor in inputs.values()]  # so that their ids stay theirs
        self._input_paths = {autograd.edge_of(tensor): path for path, tensor in inputs.items()}
        self._receivers: dict[str, Any] = {}  # the node that takes each input's gradient
        self._first_node = dynamo.next_autograd_node()
        self._hooks: list[Any] = []
        self._from_inside: dict[Edge, torch.Tensor] = {}  # gradients that the call's nodes have passed to each other
        # The memory of an outgoing gradient becomes a weight's `grad`, which a hook may change before the pass ends.
        self._handed_on: dict[str, list[BorrowedTensor]] = {}
        self.weights = {path: each for path, each in inputs.items() if each.is_leaf}
        self.result_paths: dict[Edge, str] = {}
        self.is_running = False
        self.incoming: Gradients = {}  # what the rest of the program sent into the call's results
        self.outgoing: Gradients = {}  # what the call sent on to its inputs
        self.wanted: list[str] = []  # the inputs whose gradients this pass computes
        self.problem: str | None = None  # why these cannot be judged

    @property
    def has_unwanted_inputs(self) -> bool:
        return not set(self._receivers).issubset(self.wanted)

    def require_sound(self) -> None:
        """Refuse to go on unless the gradients are those that the call's nodes received and made."""
        if self.problem:
            raise CannotCheck(self.problem)
        if not all(each.is_unchanged() for parts in self._handed_on.values() for each in parts):
            raise CannotCheck("a hook changes one of its gradients before all of them are computed")

    def attach(
        self, results: dict[str, Any], on_start: Callable[[], None], on_end: Callable[[], None] | None = None
    ) -> bool:
        """Hook into the nodes that the call has made, and return whether there are any.

        In each backward pass that goes through them, `on_start` is called before the first, and `on_end` after the
        last. Without `on_end`, no gradients are collected.
        """
        made = _first_paths({path: each for path, each in results.items() if self._is_made_here(each)})
        if on_end and any(map(autograd.tensor_hooks, made.values())):
            raise CannotCheck("it has put a hook on one of its results")
        self.on_start, self._on_end = on_start, on_end
        self.result_paths = {autograd.edge_of(tensor): path for path, tensor in made.items()}
        roots = list({id(tensor.grad_fn): tensor.grad_fn for tensor in made.values()}.values())
        nodes: list[Any] = autograd.nodes_since(self._first_node, roots) if on_end else roots
        last = min(nodes, key=autograd.sequence_number, default=None)
        for node in nodes:
            self._hooks.append(node.register_prehook(hidden_from_dynamo(partial(self._before_node, id(node)))))
            if on_end:
                targets = [self._follow(*each) for each in node.next_functions]
                after = partial(self._after_node, targets, node is last)
                self._hooks.append(node.register_hook(hidden_from_dynamo(after)))
        if made:
            waiting_taps.add(self)
        return bool(made)

    def detach(self) -> None:
        waiting_taps.discard(self)
        for hook in self._hooks:
            hook.remove()

    def end_pass(self) -> None:
        """Let go of the gradients at once, so that the program can free them."""
        self.is_running = False
        self.incoming, self.outgoing, self._from_inside, self._handed_on = {}, {}, {}, {}

    def _is_made_here(self, value: Any) -> bool:
        return issubclass(type(value), torch.Tensor) and autograd.is_since(self._first_node, value.grad_fn)

    def _follow(self, node: Any, number: int) -> tuple[bool, Edge] | None:
        """Return whether an edge stays inside the call, and the edge."""
        if node is None:
            return None
        edge, is_inside = autograd.edge_to(node, number), autograd.is_since(self._first_node, node)
        if not is_inside and edge in self._input_paths:
            self._receivers[self._input_paths[edge]] = node
        return is_inside, edge

    def _before_node(self, node: int, gradients: tuple[torch.Tensor | None, ...]) -> None:
        if not self.is_running:
            self.is_running = True
            self.wanted = [path for path, each in self._receivers.items() if autograd.wants_gradient(each)]
            if autograd.is_in_backward_pass() and autograd.is_whole_backward_pass():
                self.wanted = list(self._input_paths.values())  # the compiled code may have lost the way to one
            self.on_start()
            if self._on_end:  # in case this pass does not reach the call's earliest node
                autograd.after_backward_pass(hidden_from_dynamo(self._end))
        try:
            for number, total in enumerate(gradients if self._on_end else ()):
                inside = self._from_inside.pop((node, number), None)
                if total is None or self.problem:
                    continue
                if path := self.result_paths.get((node, number)):
                    self.incoming[path] = total.detach() if inside is None else total.detach() - inside
                elif total.any() if inside is None else not _are_same_sum(total, inside):
                    self.problem = "a gradient reaches one of its intermediate results in a way that was not seen"
        except Exception as error:
            self.problem = f"compilewatch itself failed: {error!r}"

    def _after_node(
        self, targets: list[Any], is_last: bool, gradients: tuple[torch.Tensor | None, ...], _: object
    ) -> None:
        try:
            for target, gradient in zip(targets, gradients, strict=False):
                if target is None or gradient is None or self.problem:
                    continue
                is_inside, edge = target
                if is_inside:
                    _add(self._from_inside, edge, gradient)
                elif edge in self._input_paths:
                    _add(self.outgoing, path := self._input_paths[edge], gradient)
                    self._handed_on[path] = [] if is_last else [*map(BorrowedTensor, plain_parts(self.outgoing[path]))]
                else:
                    self.problem = "it sends a gradient to a tensor that was not copied"
        except Exception as error:
            self.problem = f"compilewatch itself failed: {error!r}"
        if is_last:  # now, since FSDP is about to free the weights, and an optimizer's hook to change them
            self._end()

    def _end(self) -> None:
        if self.is_running and self._on_end:
            try:
                self._on_end()
            finally:
                self.end_pass()


def _add(sums: dict[Any, torch.Tensor], key: object, gradient: torch.Tensor) -> None:
    sums[key] = sums[key] + gradient.detach() if key in sums else gradient.detach()


def _are_same_sum(a: torch.Tensor, b: torch.Tensor) -> bool:
    if not a.numel() or a.is_set_to(b):
        return True
    return not bool((a - b).abs().max() > 8 * torch.finfo(a.dtype).eps * b.abs().max())


def _first_paths(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Keep one path for each tensor."""
    first = {id(tensor): path for path, tensor in reversed(tensors.items())}
    return {path: tensor for path, tensor in tensors.items() if first[id(tensor)] == path}

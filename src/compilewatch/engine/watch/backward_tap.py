"""Listen to the program's own backward pass where it enters and leaves one compiled call.

Running the compiled backward pass ourselves is not safe: it may overwrite the tensors that the program's will need.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from compilewatch.engine.internals import dynamo, replay
from compilewatch.engine.internals.interception import hidden_from_dynamo
from compilewatch.engine.replay.refusal import CannotCheck

Gradients = dict[str, torch.Tensor]  # by the path of the tensor
_Edge = tuple[int, int]  # the id of an autograd node or of a leaf, and which of the node's results it is


class BackwardTap:
    """Create it just before the real call, with the tensors that the call can reach. Then call `attach`."""

    def __init__(self, tensors: dict[str, Any]) -> None:
        self.inputs = _first_paths({path: each for path, each in tensors.items() if _needs_gradient(each)})
        self._input_nodes = [tensor.grad_fn for tensor in self.inputs.values()]  # so that their ids stay theirs
        self._input_paths = {_edge_of(tensor): path for path, tensor in self.inputs.items()}
        self._first_node = dynamo.next_autograd_node()
        self._hooks: list[Any] = []
        self._result_paths: dict[_Edge, str] = {}
        self._from_inside: dict[_Edge, torch.Tensor] = {}  # gradients that the call's nodes have passed to each other
        self._has_started = False
        self.incoming: Gradients = {}  # what the rest of the program sent into the call's results
        self.outgoing: Gradients = {}  # what the call sent on to `inputs`
        self.problem: str | None = None  # why these cannot be judged

    def attach(self, results: dict[str, Any], when_done: Callable[[], None]) -> bool:
        """Hook into the nodes that the call has made, and return whether there are any.

        `when_done` is called at the end of the first backward pass that goes through them.
        """
        made = {path: each for path, each in results.items() if _needs_gradient(each) and self._is_new(each.grad_fn)}
        if made and (replay.uses_compiled_autograd() or any(map(replay.has_hooks, made.values()))):
            raise CannotCheck("it uses compiled autograd, or has put a hook on one of its results")
        self._when_done, self._result_paths = when_done, {_edge_of(made[path]): path for path in _first_paths(made)}
        # The hooks hold only ids. One that held its own node would keep the whole graph alive for ever.
        for node in list(self._new_nodes([tensor.grad_fn for tensor in made.values()])):
            targets = [
                target and (self._is_new(target), (id(getattr(target, "variable", target)), number))
                for target, number in node.next_functions
            ]
            self._hooks.append(node.register_prehook(hidden_from_dynamo(partial(self._before_node, id(node)))))
            self._hooks.append(node.register_hook(hidden_from_dynamo(partial(self._after_node, targets))))
        return bool(made)

    def detach(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _is_new(self, node: Any) -> bool:
        return node is not None and not replay.is_older_than(node, self._first_node)

    def _new_nodes(self, waiting: list[Any]) -> Iterator[Any]:
        seen = {}
        while waiting:
            if id(node := waiting.pop()) not in seen:
                seen[id(node)] = node
                waiting += [target for target, _ in node.next_functions if self._is_new(target)]
        yield from seen.values()

    def _before_node(self, node: int, gradients: tuple[torch.Tensor | None, ...]) -> None:
        try:
            if not self._has_started:
                self._has_started = True
                replay.after_backward_pass(hidden_from_dynamo(self._when_done))
                if not replay.is_whole_backward_pass():
                    self.problem = "the program computes only some of them, as torch.autograd.grad does"
            for number, total in enumerate(gradients):
                inside = self._from_inside.pop((node, number), None)
                if total is None or self.problem:
                    continue
                if path := self._result_paths.get((node, number)):
                    self.incoming[path] = total.detach().clone() if inside is None else total.detach() - inside
                elif total.any() if inside is None else not _are_same_sum(total, inside):
                    self.problem = "a gradient reaches one of its intermediate results in a way that was not seen"
        except Exception as error:
            self.problem = f"compilewatch itself failed: {error!r}"

    def _after_node(self, targets: list[Any], gradients: tuple[torch.Tensor | None, ...], _: object) -> None:
        try:
            for target, gradient in zip(targets, gradients, strict=False):
                if target is None or gradient is None or self.problem:
                    continue
                is_inside, edge = target
                if is_inside:
                    _add(self._from_inside, edge, gradient)
                elif edge in self._input_paths:
                    _add(self.outgoing, self._input_paths[edge], gradient)
                else:
                    self.problem = "it sends a gradient to a tensor that was not copied"
        except Exception as error:
            self.problem = f"compilewatch itself failed: {error!r}"


def _add(sums: dict[Any, torch.Tensor], key: object, gradient: torch.Tensor) -> None:
    sums[key] = sums[key] + gradient.detach() if key in sums else gradient.detach().clone()


def _are_same_sum(a: torch.Tensor, b: torch.Tensor) -> bool:
    return not bool((a - b).abs().max() > 8 * torch.finfo(a.dtype).eps * b.abs().max()) if a.numel() else True


def _needs_gradient(value: Any) -> bool:
    return issubclass(type(value), torch.Tensor) and value.requires_grad


def _edge_of(tensor: torch.Tensor) -> _Edge:
    return (id(tensor), 0) if tensor.grad_fn is None else (id(tensor.grad_fn), tensor.output_nr)


def _first_paths(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Keep one path for each tensor."""
    first = {id(tensor): path for path, tensor in reversed(tensors.items())}
    return {path: tensor for path, tensor in tensors.items() if first[id(tensor)] == path}

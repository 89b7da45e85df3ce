"""Make eager operators draw the random numbers that Inductor's kernels would draw.

Inductor takes one seed from torch's generator for each random operator, and computes every element from that seed and
the element's position. A small kernel, compiled by Inductor itself, gives the same numbers for eager to use.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.fx.experimental.proxy_tensor import make_fx

_Result = TypeVar("_Result")
_kernels: dict[tuple[str, torch.device], Any] = {}


class _KernelNeeded(BaseException):
    """A replay cannot compile, so it is abandoned, and started again once the kernel exists."""


def torch_generator_states() -> bytes:
    with torch._C._DisableTorchDispatch():
        generators = torch.default_generator, *torch.cuda.default_generators
        return b"".join(bytes(each.get_state().tolist()) for each in generators)


def with_inductors_draws(replay: Callable[[Any], _Result], graph_draws: dict[bytes, bytes]) -> _Result:
    """Call `replay` with a handler for its operators.

    `graph_draws` maps the generators' state before each compiled graph to their state after it. What the real call
    drew between its graphs, it drew eagerly.
    """
    while True:
        try:
            return replay(_Draws(graph_draws))
        except _KernelNeeded as needed:
            mode, device = needed.args
            with torch.random.fork_rng([device] if device.type == "cuda" else []):  # autotuning draws its inputs
                _kernels[mode, device] = _compile_kernel(mode, device)


class _Draws:
    """Runs the operators of one replay."""

    def __init__(self, graph_draws: dict[bytes, bytes]) -> None:
        self._graph_draws = graph_draws
        self._end_of_graph: bytes | None = None  # set while the draws are those of a graph
        self._previous: str | None = None

    def __call__(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        previous, self._previous = self._previous, name
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            return operator(*args, **kwargs)
        state = torch_generator_states()
        if self._end_of_graph in (None, state):
            self._end_of_graph = self._graph_draws.get(state)
        if self._end_of_graph is None:
            return operator(*args, **kwargs)
        # On a CPU, eager's dropout is these two operators and then a product. Compiled, it is `native_dropout`.
        if (previous, name) == ("empty_like", "bernoulli_") and isinstance(args[-1], float):
            return args[0].copy_(_draw("rand", args[0]) > 1 - args[1])
        return _run_operator(name, operator, args, kwargs)


def _run_operator(name: str, operator: Any, args: Any, kwargs: Any) -> Any:
    if kwargs.get("generator") is not None:
        return operator(*args, **kwargs)
    if name in ("rand", "randn", "rand_like", "randn_like"):
        make_empty = torch.ops.aten.empty_like if name.endswith("like") else torch.ops.aten.empty
        result = make_empty(*args, **{key: each for key, each in kwargs.items() if key != "generator"})
        return result.copy_(_draw(name.removesuffix("_like"), result))
    if name == "native_dropout" and args[2] is not False and 0 < args[1] < 1:
        kept = _draw("rand", args[0]) > args[1]
        return kept * args[0] * (1 / (1 - args[1])), kept
    if name == "bernoulli" and len(args) == 1:
        return (_draw("rand", args[0]) < args[0]).to(args[0].dtype)
    return operator(*args, **kwargs)


def _draw(mode: str, like: torch.Tensor) -> torch.Tensor:
    if (mode, like.device) not in _kernels:
        raise _KernelNeeded(mode, like.device)
    limits = torch.iinfo(torch.int64)
    seed = torch.randint(limits.min, limits.max, [1], device=like.device)
    with torch._C._DisableTorchDispatch():
        size = torch.empty(max(2, like.numel()), dtype=torch.bool, device=like.device)
        values: torch.Tensor = _kernels[mode, like.device](seed, size)[0]
        return values.as_strided(like.shape, torch.empty_like(like, device="meta").stride())  # in the order of memory


def _compile_kernel(mode: str, device: torch.device) -> Any:
    from torch._inductor import inductor_prims

    def draw(seed: torch.Tensor, size: torch.Tensor) -> list[torch.Tensor]:
        return [inductor_prims.random([size.numel()], inductor_prims.lookup_seed(seed, 0), mode)]

    inputs = [torch.zeros(1, dtype=torch.int64, device=device), torch.empty(4099, dtype=torch.bool, device=device)]
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        graph = make_fx(draw, tracing_mode="symbolic")(*inputs)
        fakes = [node.meta["val"] for node in graph.graph.nodes if node.op == "placeholder"]
        return torch._inductor.compile(graph, fakes)

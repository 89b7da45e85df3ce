"""Make eager operators draw the random numbers that Inductor's kernels would draw.

Inductor rewrites most random operators as `rand`, `randn` and `randint`. A graph takes one seed for each of those from
torch's generator, all in one call, and computes every element from its seed and its position. So eager's operators are
rewritten by Inductor's own rules, and a small kernel, compiled by Inductor itself, turns each seed into the numbers.
"""

import math
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from compilewatch.engine.internals.dispatch import InsteadOfEachOperator
from compilewatch.engine.internals.replay import is_capturing_cuda_graph

aten = torch.ops.aten
_Result = TypeVar("_Result")
_Kind = tuple[str, torch.device, tuple[int, ...]]  # rand, randn or randint, its device, and the limits of a randint
States = list[torch.Tensor]  # of torch's generators
_TORCH = Path(torch.__file__).parent
_BETWEEN_CALLER_AND_HANDLER = tuple(map(str, (Path(__file__).parents[1], _TORCH / "_dynamo", _TORCH / "_compile.py")))
_ROUNDS_THRESHOLDS = "rounds thresholds"  # the mode under which `_kernels` has whether this release of Inductor does
_kernels: dict[_Kind, Any] = {}


@dataclass(frozen=True)
class GraphDraws:
    """What one call of an Inductor graph took from torch's generators."""

    seeds: Counter[torch.device]  # how many
    # Under activation checkpointing Inductor calls its operator for seeds, which draws otherwise than its kernels.
    is_checkpointed: bool = False
    states: tuple[States, States] | None = None  # before and after; None if the graph is all that is replayed


class _KernelNeeded(BaseException):
    """A replay cannot compile, so it is abandoned, and started again once the kernel exists."""


def generator_states() -> States:
    on_gpus = () if is_capturing_cuda_graph() else torch.cuda.default_generators  # those cannot be read then
    with torch._C._DisableTorchDispatch():
        return [each.get_state() for each in (torch.default_generator, *on_gpus)]


def are_same_states(a: States, b: States) -> bool:
    with torch._C._DisableTorchDispatch():
        return all(map(torch.equal, a, b))


def with_kernels(replay: Callable[[], _Result]) -> _Result:
    """Call a replay that uses `InductorDraws`, after compiling the kernels that it turns out to need."""
    while True:
        try:
            return replay()
        except _KernelNeeded as needed:
            [kind] = needed.args
        with torch.random.fork_rng([kind[1]] if kind[1].type == "cuda" else []):  # autotuning draws its inputs
            _kernels[kind] = _compile_kernel(*kind)


class InductorDraws:
    """Runs the operators of one replay. What the real call drew outside these graphs, it drew eagerly."""

    def __init__(self, graphs: list[GraphDraws], dtypes: dict[int, torch.dtype]) -> None:
        """`dtypes` has that of each dropout in the first replay, which fills it. float64 needs the same masks."""
        self._graphs, self._dtypes = graphs, dtypes
        self._graph = next((each for each in graphs if each.states is None), None)  # the one that is drawing now
        self._seeds: dict[torch.device, list[torch.Tensor]] = {}  # those of its seeds that are left
        self._previous: str | None = None
        self.random_operators = 0
        self.seeds_taken: Counter[torch.device] = Counter()

    def __call__(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        previous, self._previous = self._previous, name
        if not _is_random(operator, kwargs):
            return operator(*args, **kwargs)
        self.random_operators += 1
        if not self._is_in_a_graph():
            return operator(*args, **kwargs)
        with InsteadOfEachOperator(self._rewrite):
            # On a CPU, eager's dropout is these two operators and then a product. Compiled, it is `native_dropout`.
            if (previous, name) == ("empty_like", "bernoulli_") and isinstance(args[-1], float) and _is_in_dropout():
                return args[0].copy_(self._kept(args[0], 1 - args[1]))
            if name == "native_dropout" and args[2] is not False and 0 < args[1] < 1:
                kept = self._kept(args[0], args[1])
                return kept * args[0] * (1 / (1 - args[1])), kept
        if operator in _inductors_rules():
            _check_arguments(name, operator, args, kwargs)
        with InsteadOfEachOperator(self._rewrite):
            return operator(*args, **kwargs)

    def _kept(self, values: torch.Tensor, probability: float) -> torch.Tensor:
        """Return a dropout's mask. Inductor draws in float32, but may round the probability to the values' dtype."""
        dtype = self._dtypes.setdefault(self.random_operators, values.dtype)
        if dtype.itemsize == 2:
            if (kind := (_ROUNDS_THRESHOLDS, values.device, ())) not in _kernels:
                raise _KernelNeeded(kind)
            with torch._C._DisableTorchDispatch():
                probability = (
                    torch.tensor(probability, dtype=dtype, device="cpu").item() if _kernels[kind] else probability
                )
        return torch.rand_like(values, dtype=torch.float32) > probability

    def _is_in_a_graph(self) -> bool:
        if self._graph and (self._graph.states is None or any(self._seeds.values())):
            return True
        now = generator_states()
        if self._graph is None or (self._graph.states and are_same_states(now, self._graph.states[1])):
            starting = (each for each in self._graphs if each.states and are_same_states(now, each.states[0]))
            self._graph = next(starting, None)
        return self._graph is not None

    def _rewrite(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        if not _is_random(operator, kwargs):
            return operator(*args, **kwargs)
        if name in ("rand", "randn") or operator is aten.randint.low:
            *limits, size = args
            device = torch.empty(0, device=kwargs.get("device")).device
            dtype = kwargs.get("dtype") or (torch.int64 if limits else torch.float32)
            return self._draw((name, device, tuple(limits)), size).to(dtype)
        if rule := _inductors_rules().get(operator):
            with InsteadOfEachOperator(self._rewrite):
                if (result := rule(*args, **kwargs)) is not NotImplemented:
                    return result
        return operator(*args, **kwargs)

    def _draw(self, kind: _Kind, size: list[int]) -> torch.Tensor:
        if kind not in _kernels:
            raise _KernelNeeded(kind)
        device, count = kind[1], math.prod(size)
        assert self._graph is not None
        with torch._C._DisableTorchDispatch():
            if not self._seeds.get(device):
                drawn = _draw_seeds(self._graph.seeds[device] or 1, device, self._graph.is_checkpointed)
                self._seeds[device] = [each.clone() for each in drawn.split(1)]
            self.seeds_taken[device] += 1
            elements = torch.empty(max(2, count), dtype=torch.bool, device=device)
            values: torch.Tensor = _kernels[kind](self._seeds[device].pop(0), elements)[0]
            return values[:count].view(size).clone()


def _check_arguments(name: str, operator: Any, args: Any, kwargs: Any) -> None:
    """Raise if eager would, as for a negative deviation. Inductor's rule for the operator may not."""
    with torch.random.fork_rng(range(len(torch.cuda.default_generators))):
        operator(*((args[0].clone(), *args[1:]) if name.endswith("_") else args), **kwargs)


def _draw_seeds(count: int, device: torch.device, is_checkpointed: bool) -> Any:
    if is_checkpointed:
        return torch.ops.prims.inductor_seeds(count, device)
    limits = torch.iinfo(torch.int64)
    return torch.randint(limits.min, limits.max, [count], device=device)


def _is_random(operator: Any, kwargs: Any) -> bool:
    is_seeded = torch.Tag.nondeterministic_seeded in operator.tags and kwargs.get("generator") is None
    return is_seeded and "backward" not in operator.name()  # attention's on a GPU has the tag, and draws nothing new


def _inductors_rules() -> dict[Any, Callable[..., Any]]:
    from torch._inductor.decomposition import fast_random_decomps

    return fast_random_decomps()


def _is_in_dropout() -> bool:
    """Return whether `bernoulli_` comes from inside one of torch's operators, and not from code that names it."""
    callers = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next(code for code in callers if not code.co_filename.startswith(_BETWEEN_CALLER_AND_HANDLER))
    return "bernoulli_" not in caller.co_names


def _compile_kernel(mode: str, device: torch.device, limits: tuple[int, ...]) -> Any:
    from torch._inductor import inductor_prims

    def draw(seed: torch.Tensor, size: torch.Tensor) -> list[torch.Tensor]:
        if limits:
            return [inductor_prims.randint(*limits, [size.numel()], inductor_prims.lookup_seed(seed, 0))]
        return [inductor_prims.random([size.numel()], inductor_prims.lookup_seed(seed, 0), mode)]

    inputs = [torch.zeros(1, dtype=torch.int64, device=device), torch.empty(4099, dtype=torch.bool, device=device)]
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        if mode == _ROUNDS_THRESHOLDS:
            tenth = torch.full((2,), 0.1, dtype=torch.bfloat16, device=device)  # a little more than 0.1
            return not torch._inductor.compile(make_fx(lambda x: [x > 0.1])(tenth), [tenth])(tenth)[0].any()
        graph = make_fx(draw, tracing_mode="symbolic")(*inputs)
        fakes = [node.meta["val"] for node in graph.graph.nodes if node.op == "placeholder"]
        return torch._inductor.compile(graph, fakes, {"fallback_random": False})

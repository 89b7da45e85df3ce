"""Intercept the operators that eager runs."""

from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from compilewatch.engine.internals.tensor_kinds import has_plain_storage

# Takes an operator's name, the operator, and its args and kwargs. It returns the results.
OperatorHandler = Callable[[str, Any, Any, Any], Any]


class InsteadOfEachOperator(TorchDispatchMode):
    """A context in which a handler is called in place of each operator. Views do not count."""

    supports_higher_order_operators = True

    def __init__(self, handler: OperatorHandler) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.handler = handler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if isinstance(func, torch._ops.OpOverload) and not func.is_view:
            return self.handler(func.overloadpacket.__name__, func, args, kwargs or {})
        return func(*args, **(kwargs or {}))

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True


def after_each_operator(visit: Callable[[str, bool, torch.Tensor], None]) -> InsteadOfEachOperator:
    """Return a context that calls `visit(name, is_pointwise, result)` on each plain result. It may edit `result`."""

    def handler(name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        results = operator(*args, **kwargs)
        for result in filter(has_plain_storage, results if isinstance(results, tuple | list) else [results]):
            visit(name, torch.Tag.pointwise in operator.tags, result)
        return results

    return InsteadOfEachOperator(handler)


def decomposition_of(operator: Any) -> Callable[..., Any] | None:
    """Return the function that computes an operator from simpler ones, as the compiler does, if there is one."""
    return decomposition_table.get(operator)

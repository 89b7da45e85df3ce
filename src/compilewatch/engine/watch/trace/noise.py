"""Add rounding noise to an eager run, to show how far a correct run of the program may drift."""

from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.checking.jitter import jitter_results
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals.operators import InsteadOfEachPlainOperator, is_higher_order
from compilewatch.engine.watch.trace.trace_file import COARSE

# Rounding can flip a ReLU or an argmax, after which two runs are much further apart. Noise that is louder than real
# rounding nearly always does so first.
_LOUDNESS = 8


class Noise:
    """A context that can be entered again and again, and gives new noise each time."""

    def __init__(self, seed: int, folder: Path) -> None:
        self._device, self._marker = get_device("cuda"), folder / COARSE  # it knows a CPU's tensors too
        self._jitter = jitter_results(2 * seed, self._device, _LOUDNESS).handler
        self._mode, self._is_coarse = InsteadOfEachPlainOperator(self._run), False

    def __enter__(self) -> None:
        self._mode.__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *error: object) -> None:
        self._mode.__exit__(*error)  # type: ignore[no-untyped-call]

    def _run(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        if is_higher_order(operator) or operator.is_view:
            return operator(*args, **kwargs)
        results = self._jitter(name, operator, args, kwargs)
        if not self._is_coarse and torch.is_tensor(results) and results.is_floating_point():
            self._is_coarse = results.element_size() < 4 or bool(self._device.reduced_precision(name, results))
            if self._is_coarse:
                self._marker.touch()
        return results

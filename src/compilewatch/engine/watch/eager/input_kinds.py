"""Choose which of a function's calls to check: one for each kind of input."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import torch

from compilewatch.engine.tensors import named_leaves
from compilewatch.engine.watch.eager.targets import EagerCall

MOST_KINDS, MOST_FURTHER_SIZES = 6, 2  # for one function


class InputKind(NamedTuple):
    form: object  # dtypes, ranks, switches and modes: what usually decides which code runs
    sizes: object  # shapes and integers


def kind_of(call: EagerCall) -> InputKind:
    values = [leaf for _, leaf in named_leaves((call.args, call.kwargs), "")]
    values += [each for each in (*call.args, *call.kwargs.values()) if isinstance(each, Enum)]
    settings = getattr(getattr(call.function, "__self__", None), "__dict__", {})
    values += [
        each for name, each in settings.items() if not name.startswith("_") and isinstance(each, int | float | str)
    ]
    tensors = [each for each in values if isinstance(each, torch.Tensor) and not each.is_nested]
    switches = [each for each in values if isinstance(each, bool | str | Enum | None)]
    switches += [each == 0 for each in values if isinstance(each, float)]  # as a rate of 0 turns dropout off
    form = (*((each.dtype, each.ndim, each.device) for each in tensors), *switches, torch.is_grad_enabled())
    integers: list[Any] = [each for each in values if type(each) is int]
    return InputKind(form, (*(each.shape for each in tensors), *integers))


@dataclass
class TriedKinds:
    """The kinds of input for which one function has been chosen."""

    _forms: set[object] = field(default_factory=set)
    _kinds: set[InputKind] = field(default_factory=set)

    @property
    def is_full(self) -> bool:
        return len(self._forms) == MOST_KINDS and not self._has_room_for_sizes

    def wants(self, kind: InputKind) -> bool:
        if kind.form not in self._forms:
            return len(self._forms) < MOST_KINDS
        return kind not in self._kinds and self._has_room_for_sizes

    def add(self, kind: InputKind) -> None:
        self._forms.add(kind.form)
        self._kinds.add(kind)

    @property
    def _has_room_for_sizes(self) -> bool:
        return len(self._kinds) - len(self._forms) < MOST_FURTHER_SIZES

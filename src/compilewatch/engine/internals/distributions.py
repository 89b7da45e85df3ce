"""Dynamo turns off the validation of `torch.distributions` in the whole process. Tell that from the program's wish."""

import contextlib
import sys
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import eval_frame
from torch.distributions import Distribution

FOLDER = f"{torch.distributions.__path__[0]}/"


class _Validation:
    is_off_only_for_dynamo = False


def follow_validation() -> contextlib.AbstractContextManager[Any]:
    set_default = Distribution.set_default_validate_args

    def on_set(value: bool) -> None:
        if not torch.compiler.is_dynamo_compiling():  # it could not trace this
            is_dynamo = sys._getframe(1).f_globals is vars(eval_frame)
            _Validation.is_off_only_for_dynamo = is_dynamo and Distribution._validate_args
        set_default(value)

    return patch.object(Distribution, "set_default_validate_args", staticmethod(on_set))


def would_validate_in_eager() -> bool:
    """Return whether the program would validate arguments if it had never called torch.compile, and now does not."""
    return _Validation.is_off_only_for_dynamo and not Distribution._validate_args


def validating() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which every thread validates."""
    return patch.object(Distribution, "_validate_args", True)

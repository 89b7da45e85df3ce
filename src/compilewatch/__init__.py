"""Checks that torch.compile still captures your models, gets them right and makes them faster."""

import importlib
from typing import Any

# They are imported on first use, because the command line must not import torch.
_MODULES = {"check": "compilewatch.engine.check", "Verdict": "compilewatch.engine.checking.verdict"}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)

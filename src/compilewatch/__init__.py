"""Checks that torch.compile still captures your models, gets them right and makes them faster."""

import importlib
from typing import Any

# They are imported on first use, because the command line must not import torch.
_MODULES = {"check": "compilewatch.engine.check", "Verdict": "compilewatch.engine.checking.verdict"}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Under `watch`, importing Dynamo starts the watcher, which imports the engine. That must not be half imported then.
    importlib.import_module("torch._dynamo")
    return getattr(importlib.import_module(_MODULES[name]), name)

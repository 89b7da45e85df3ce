"""Models from a user's file or importable module."""

import importlib
import importlib.util
import inspect
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

HOOKS = ("other_inputs", "loss", "optimizer", "batches", "decode")  # the functions that a model file may add


def build(kind: str, target: str, attribute: str | None, batch_size: int | None, **_: Any) -> tuple[Any, ...]:
    module = run_file(Path(target)) if kind == "file" else importlib.import_module(target)
    return build_from_module(module, attribute, batch_size)


def build_from_module(module: ModuleType, attribute: str | None, batch_size: int | None) -> tuple[Any, ...]:
    """Build the model with a function, a class that has `get_example_inputs`, or a KernelBench `Model` class."""
    factory = getattr(module, attribute) if attribute else getattr(module, "build", getattr(module, "Model", None))
    if factory is None:
        raise TypeError("a model file needs build(), or Model with get_inputs(), or a class named as file.py:Class")
    if not isinstance(factory, type):
        takes_size = batch_size and "batch_size" in inspect.signature(factory).parameters
        built = factory(batch_size=batch_size) if takes_size else factory()
    elif hasattr(factory, "get_example_inputs"):
        model = factory()
        inputs = model.get_example_inputs()
        built = (model, (), inputs) if isinstance(inputs, dict) else (model, inputs)
    else:
        built = (factory(*getattr(module, "get_init_inputs", list)()), module.get_inputs())
    if not isinstance(built, tuple | list) or len(built) not in (2, 3) or not callable(built[0]):
        raise TypeError(f"build() must return (model, args) or (model, args, kwargs), not {type(built).__name__}")
    hooks = {name: hook for name in HOOKS if callable(hook := getattr(module, name, None))}
    if other := hooks.get("other_inputs"):
        hooks["other_inputs"] = lambda: as_args(other())
    return built[0], as_args(built[1]), dict(built[2]) if len(built) == 3 else {}, hooks


def as_args(args: Any) -> tuple[Any, ...]:
    return tuple(args) if isinstance(args, tuple | list) else (args,)


def import_context(path: Path) -> tuple[list[str], str]:
    """Return the folders from which a file imports, and the name of the package that it is in."""
    root, parts = path.parent, list[str]()
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return list(dict.fromkeys([str(root), str(path.parent)])), ".".join(parts)


def module_name(package: str) -> str:
    """Return the name under which a model file in this package is executed."""
    return f"{package}.watched_model".lstrip(".")


def run_file(path: Path) -> ModuleType:
    """Execute the file as a new module, so that its globals are not shared between instances of the model."""
    roots, package = import_context(path)
    sys.path[:0] = [root for root in roots if root not in sys.path[:2]]
    spec = importlib.util.spec_from_file_location(module_name(package), path)
    assert spec
    return run_module(spec)


def run_module(spec: ModuleSpec) -> ModuleType:
    """Execute a module afresh. If that fails where it once worked, return the earlier module."""
    assert spec.loader
    name, earlier = spec.name, sys.modules.get(spec.name)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception:
        if earlier is None or earlier.__file__ != module.__file__:
            raise
        sys.modules[name] = module = earlier  # a file that registers an operator can run only once
    return module

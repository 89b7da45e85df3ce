"""Python runs this at start-up in each of the program's processes, because `watch` puts this folder on PYTHONPATH.

It imports nothing of ours until the program imports Dynamo, and any version of Python 3 can run it.
"""

import contextlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent


class _ImportHook:
    """Finds modules as Python would, and calls `_after_import` for torch, Dynamo and NumPy's generator."""

    def __init__(self, folder: Path, options: Any) -> None:
        self._folder, self._is_finding = folder, False
        self._seed = _seed_python() if options["is_seeded"] else None
        self._starts_early = bool(options["change"] or options["profiled"])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ("torch", "torch._dynamo", "numpy.random") or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_tell(module: Any) -> None:
                execute(module)
                self._after_import(module.__name__)

            spec.loader.exec_module = execute_and_tell
        return spec

    def _after_import(self, name: str) -> None:
        try:
            if name != "torch._dynamo" and self._seed is not None:
                (sys.modules[name].manual_seed if name == "torch" else sys.modules[name].seed)(self._seed)
            if name == "torch":
                (self._folder / "imported-torch").touch()
                # torch.compile and Inductor are to be patched before their first use, or the program never uses them.
                if self._starts_early or json.loads(os.environ["COMPILEWATCH_WATCH"])["compile"]:
                    importlib.import_module("torch._dynamo")
            elif name == "torch._dynamo":
                sys.meta_path.remove(self)
                _import_our_package()
                importlib.import_module("compilewatch.engine.watch.watcher").install()
        except Exception as error:  # the program must run on, unwatched
            with contextlib.suppress(OSError):
                (self._folder / "not-installed").write_text(repr(error), encoding="utf-8")


def _seed_python() -> int:
    """Seed Python's generator, and return the seed for the others. Ranks differ, as they would without a seed."""
    import random

    rank = os.environ.get("RANK", "")
    seed = int(rank) if rank.isdecimal() else 0
    random.seed(seed)
    return seed


def _import_our_package() -> None:
    """Import compilewatch from the copy that holds this file, without putting it on the program's sys.path."""
    if "compilewatch" not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location("compilewatch", _HERE.parents[2] / "__init__.py")
        sys.modules["compilewatch"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["compilewatch"])


def _run_the_sitecustomize_that_this_one_hides() -> None:
    sys.path[:] = [entry for entry in sys.path if Path(entry) != _HERE]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    with contextlib.suppress(KeyError, OSError):  # the names are those in ../process_log.py
        _instructions = json.loads(os.environ["COMPILEWATCH_WATCH"])
        _folder = Path(_instructions["folder"])
        (_folder / "started-python").touch()
        sys.meta_path.insert(0, _ImportHook(_folder, _instructions["options"]))
    _run_the_sitecustomize_that_this_one_hides()

"""Turn a SPEC into a model's name and source."""

import importlib.util
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compilewatch.contract.case import Source
from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError, suggest

_FILE = re.compile(r"(?P<path>.+\.py)(?::(?P<attribute>\w+))?", re.DOTALL)
_MODULE = re.compile(r"(?P<module>\w+(?:\.\w+)*):(?P<attribute>\w+)")


@dataclass(frozen=True)
class Entry:
    """A model, before it is crossed with modes, types and variants."""

    name: str
    spec: str
    source: Source
    suite: str | None = None
    batch_size: int | None = None


def anchor(spec: str, folder: Path) -> str:
    """Make a file's SPEC absolute. Other kinds come back as they are."""
    return os.path.normpath(under(folder, spec)) if _FILE.fullmatch(spec) else spec


def under(folder: Path, path: Path | str) -> Path:
    return (folder / os.path.expanduser(path)).absolute()  # noqa: PTH111  (pathlib's raises for an unknown user)


def file_of(spec: str) -> Path | None:
    return Path(found["path"]) if (found := _FILE.fullmatch(spec)) else None


def parse(spec: str, config: Config, import_paths: list[Path]) -> Entry | None:
    """None when the SPEC has none of the forms, so that it can only be a suite's entry."""
    if found := _FILE.fullmatch(spec):
        path, attribute = Path(found["path"]), found["attribute"]
        if not path.is_file():
            hint = suggest(path.name, (each.name for each in path.parent.glob("*.py")), "Check the path.")
            raise UsageError(f"There is no model file {path}. {hint}")
        name = f"{path.stem}:{attribute}" if attribute and attribute not in ("build", "Model") else path.stem
        return Entry(name, spec, Source(kind="file", target=str(path), attribute=attribute))
    library, _, target = spec.partition(":")
    if library in ("hf", "timm", "torchvision", "torchbench"):
        if not target:
            raise UsageError(f"{spec!r} needs a model's name after the colon.")
        if library == "torchbench":
            _check_torchbench(target, config.torchbench)
        elif library != "hf" and _uses_our_packages(config):
            _check_library(library, target)
        return Entry(spec, spec, Source.model_validate({"kind": library, "target": target}))
    if found := _MODULE.fullmatch(spec):
        if _uses_our_packages(config) and package_root(found["module"], import_paths) is None:
            raise UsageError(
                f"Cannot find the module of {spec!r}. Add the folder that holds it to the config's `paths`."
            )
        return Entry(spec, spec, Source(kind="module", target=found["module"], attribute=found["attribute"]))
    return None


def package_root(module: str, import_paths: list[Path]) -> Path | None:
    """The folder from which a module's top package is imported. Nothing is imported to find it."""
    top = module.partition(".")[0]
    for folder in import_paths:
        if (folder / top).is_dir() or (folder / f"{top}.py").is_file():
            return folder
    found = None if top == "__main__" else importlib.util.find_spec(top)
    locations = [*(found.submodule_search_locations or []), found.origin] if found else []
    return Path(locations[0]).parent if locations and locations[0] else None


def _uses_our_packages(config: Config) -> bool:
    return not (config.python or config.packages)


def _check_library(library: str, target: str) -> None:
    names = _models_of(library)
    if names and ":" not in target and target.partition(".")[0] not in names:
        raise UsageError(f"{library} has no model {target!r}. {suggest(target, names, 'Check the name.')}")


@cache
def _models_of(library: str) -> set[str]:
    """From the library's source, because importing it would bring torch into the host."""
    names: set[str] = set()
    root = package_root(library, [])
    for path in (root / library / "models").rglob("*.py") if root else ():
        text = path.read_text(encoding="utf-8")
        names.update(re.findall(r"^@register_model.*\n(?:[@ )].*\n)*def (\w+)", text, re.MULTILINE))
        names.update(re.findall(r"^    '(\w+)': '", text.partition("register_model_deprecations(__")[2], re.MULTILINE))
    return names


def _check_torchbench(target: str, checkout: Path | None) -> None:
    if checkout is None:
        raise UsageError(f"torchbench:{target} needs your TorchBench checkout. Set `torchbench` in the config.")
    models = checkout / "torchbenchmark" / "models"
    if not models.is_dir():
        raise UsageError(f"{checkout} is not a TorchBench checkout: it has no torchbenchmark/models.")
    names = [folder.parent.name for folder in models.glob("*/__init__.py")]
    if target not in names:
        raise UsageError(f"The TorchBench checkout has no model {target!r}. {suggest(target, names)}")

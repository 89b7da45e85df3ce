"""Parse model specs. A spec is the value of --model, such as `net.py`, `package.module:function` or `timm:resnet18`."""

import importlib.util
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compilewatch.contract.case import Source
from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.model_libraries import MODEL_LIBRARIES
from compilewatch.contract.names import OPERATOR_PREFIX, OPERATORS

_FILE = re.compile(r"(?P<path>.+\.py)(?::(?P<attribute>\w+))?", re.DOTALL)
_MODULE = re.compile(r"(?P<module>\w+(?:\.\w+)*):(?P<attribute>\w+)")


@dataclass(frozen=True)
class ModelEntry:
    """A selected model. It becomes one case for each mode, dtype and variant."""

    name: str
    spec: str
    source: Source
    suite: str | None = None
    batch_size: int | None = None
    # A suite's entry may be meant for one mode or variant. That then replaces the config's.
    mode: str | None = None
    variant: str | None = None


def absolute_spec(spec: str, folder: Path) -> str:
    """Return the spec of a file, folder or pattern with its path made absolute, starting at `folder`."""
    path = absolute_path(folder, spec)
    is_path = _FILE.fullmatch(spec) or (":" not in spec and (is_pattern(spec) or os.path.isdir(path)))  # noqa: PTH112
    return os.path.normpath(path) if is_path else spec


def is_pattern(spec: str) -> bool:
    return any(character in spec for character in "*?[")


def absolute_path(folder: Path, path: Path | str) -> Path:
    """Expand ~ in a path, and make it absolute, starting at `folder`."""
    return (folder / os.path.expanduser(path)).absolute()  # noqa: PTH111  (pathlib's raises for an unknown user)


def file_of(spec: str) -> Path | None:
    """Return the file that a spec names, or None if it is another kind of spec."""
    return Path(found["path"]) if (found := _FILE.fullmatch(spec)) else None


def parse_spec(spec: str, config: Config, import_paths: list[Path]) -> ModelEntry | None:
    """Return the model that a spec names, or None if it has no known form. Raise if the model does not exist."""
    if found := _FILE.fullmatch(spec):
        path, attribute = Path(found["path"]), found["attribute"]
        if not path.is_file():
            hint = suggest(path.name, (each.name for each in path.parent.glob("*.py")), "Check the path.")
            raise UsageError(f"There is no model file {path}. {hint}")
        name = f"{path.stem}:{attribute}" if attribute and attribute not in ("build", "Model") else path.stem
        return ModelEntry(name, spec, Source(kind="file", target=str(path), attribute=attribute))
    if spec.startswith(OPERATOR_PREFIX):
        return ModelEntry(spec, spec, Source(kind="operator", target=spec.removeprefix(OPERATOR_PREFIX)), OPERATORS)
    library, _, target = spec.partition(":")
    if library in ("hf", "timm", "torchvision", "torchbench"):
        if not target:
            raise UsageError(f"{spec!r} needs a model's name after the colon.")
        if library == "torchbench":
            _check_torchbench(target, config.torchbench)
        elif library != "hf" and _uses_host_packages(config):
            _check_library_model(library, target)
        return ModelEntry(spec, spec, Source.model_validate({"kind": library, "target": target}))
    if found := _MODULE.fullmatch(spec):
        can_be_fetched = found["module"].partition(".")[0] in MODEL_LIBRARIES
        if _uses_host_packages(config) and not can_be_fetched and package_root(found["module"], import_paths) is None:
            raise UsageError(f"Cannot find the module of {spec!r}. Add its folder to the config's `paths`.")
        return ModelEntry(spec, spec, Source(kind="module", target=found["module"], attribute=found["attribute"]))
    return None


def package_root(module: str, import_paths: list[Path]) -> Path | None:
    """Return the folder from which a module's top-level package would be imported, without importing it."""
    top = module.partition(".")[0]
    for folder in import_paths:
        if (folder / top).is_dir() or (folder / f"{top}.py").is_file():
            return folder
    found = None if top == "__main__" else importlib.util.find_spec(top)
    locations = [*(found.submodule_search_locations or []), found.origin] if found else []
    return Path(locations[0]).parent if locations and locations[0] else None


def _uses_host_packages(config: Config) -> bool:
    """Return whether stages see the host's packages. If not, the host cannot tell which modules exist."""
    return not (config.python or config.packages)


def _check_library_model(library: str, target: str) -> None:
    names = _library_models(library)
    if names and ":" not in target and target.partition(".")[0] not in names:
        raise UsageError(f"{library} has no model {target!r}. {suggest(target, names, 'Check the name.')}")


@cache
def _library_models(library: str) -> set[str]:
    """Return the model names of timm or torchvision. Their source is searched, since importing them imports torch."""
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

"""Read compilewatch.toml and lay the flags over it."""

import codecs
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.planning.specs import anchor

LARGEST_BYTES = 1 << 20
# A flag of one of these groups replaces the whole group in the file.
_ALTERNATIVES = ({"models", "suites"}, {"torch", "python"})


def load_config(path: Path | None, flags: Mapping[str, Any]) -> Config:
    """`flags` has config keys; None and empty lists mean "not given". Relative paths come back absolute."""
    given = {key: value for key, value in flags.items() if value is not None and value != []}
    from_flags = _anchored(_validated(given, None), Path.cwd())
    if path is None:
        return from_flags
    from_file = _anchored(_validated(_read(path), path), path.parent)
    replaced = set(given).union(*(group for group in _ALTERNATIVES if group & set(given)))
    return from_file.model_copy(update={key: getattr(from_flags, key) for key in replaced})


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise UsageError(f"{path} is larger than the {LARGEST_BYTES >> 20} MB that a config may have.")
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads("\n".join(data.decode("utf-16" if wide else "utf-8-sig").splitlines()))
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error


def _validated(values: Mapping[str, Any], path: Path | None) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise UsageError("\n".join(_explain(problem, path) for problem in error.errors())) from error


def _explain(problem: ErrorDetails, path: Path | None) -> str:
    keys = [part for part in problem["loc"] if isinstance(part, str)]
    place = f"{path}: {'.'.join(keys)}" if path else "--" + keys[0].removesuffix("s").replace("_", "-")
    if problem["type"] == "extra_forbidden":
        return f"{place} is not a setting. {suggest(keys[-1], _keys_beside(keys))}"
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        return f"{place} cannot be {problem['input']!r}. {suggest(str(problem['input']), choices)}"
    return f"{place} cannot be {problem['input']!r}. {problem['msg']}."


def _keys_beside(keys: list[str]) -> list[str]:
    table: Any = Config
    for key in keys[:-1]:
        is_model = isinstance(table, type) and issubclass(table, BaseModel)
        table = table.model_fields[key].annotation if is_model else get_args(table)[-1]
    return list(table.model_fields)


def _anchored(config: Config, folder: Path) -> Config:
    def absolute(path: Path) -> Path:
        return (folder / path.expanduser()).absolute()

    def wheel_or_name(text: str) -> str:
        is_path = "://" not in text and (text.endswith(".whl") or text.startswith((".", "~")))
        return str(absolute(Path(text))) if is_path else text

    # A bare name such as python3.12 is looked up on PATH later.
    python = config.python if config.python is None or len(config.python.parts) == 1 else absolute(config.python)
    return config.model_copy(
        update={
            "models": [anchor(spec, folder) for spec in config.models],
            "paths": [absolute(path) for path in config.paths],
            "packages": [wheel_or_name(package) for package in config.packages],
            "torch": config.torch and wheel_or_name(config.torch),
            "torchbench": config.torchbench and absolute(config.torchbench),
            "python": python,
            "microbench": config.microbench.model_copy(update={"files": [*map(absolute, config.microbench.files)]}),
        }
    )

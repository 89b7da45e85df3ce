"""Check a config's values, and say what is wrong with them in the user's terms."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError, suggest

_MOST_TOLD = 10
Keys = tuple[str, ...]


def validated(values: Mapping[str, Any], path: Path | None) -> Config:
    """Without a `path`, the values are flags."""
    try:
        config = Config.model_validate(values)
        problems = list(_misread(values, config, ()))
    except ValidationError as error:
        problems = [*map(_explained, error.errors(include_url=False)[: _MOST_TOLD + 1])]
    if not problems:
        return config
    lines = [f"{_place(keys, path)} {text}" for keys, text in problems[:_MOST_TOLD]]
    raise UsageError("\n".join([*lines, *(["There are more."] if problems[_MOST_TOLD:] else [])]))


def _place(keys: Keys, path: Path | None) -> str:
    return f"{path}: {'.'.join(keys)}" if path else "--" + keys[0].removesuffix("s").replace("_", "-")


def _explained(problem: ErrorDetails) -> tuple[Keys, str]:
    keys, given = tuple(part for part in problem["loc"] if isinstance(part, str)), problem["input"]
    match problem["type"]:
        case "extra_forbidden":
            return keys, f"is not a setting. {_meant(keys)}"
        case "literal_error":
            fix = suggest(str(given), problem["ctx"]["expected"].split("'")[1::2])
        case "list_type" if isinstance(given, str):
            fix = f"It takes a list, as in [{given!r}]."
        case "string_type" if isinstance(given, int | float):
            fix = "Put it in quotes."
        case "model_type" | "dict_type":
            fix = "It is a table of settings."
        case _:
            fix = f"{problem['msg']}."
    return keys, f"cannot be {given!r}. {fix}"


def _meant(keys: Keys) -> str:
    table: Any = Config
    for key in keys[:-1]:
        is_model = isinstance(table, type) and issubclass(table, BaseModel)
        table = table.model_fields[key].annotation if is_model else get_args(table)[-1]
    # In TOML, a key that is added at the end of the file belongs to the last table.
    if keys[-1] in Config.model_fields:
        return f"Move {keys[-1]} above the first [table]."
    return suggest(keys[-1], table.model_fields)


def _misread(given: object, read: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    """What pydantic lets through: true taken for 1, and text that no path or command can hold."""
    if isinstance(given, Mapping):
        for key, value in given.items():
            yield from _misread(key, key, keys)
            yield from _misread(value, read[key] if isinstance(read, dict) else getattr(read, key), (*keys, key))
    elif isinstance(given, list):
        for value, item in zip(given, read, strict=True):
            yield from _misread(value, item, keys)
    elif isinstance(given, bool) and not isinstance(read, bool):
        yield keys, f"cannot be {str(given).lower()}. It takes a number."
    elif isinstance(given, str) and "\0" in given:
        yield keys, f"cannot be {given!r}. It has a NUL character."

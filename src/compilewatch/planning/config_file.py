"""Read compilewatch.toml and lay the flags over it."""

import codecs
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compilewatch.contract import limits
from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.planning.config_problems import validated
from compilewatch.planning.specs import anchor, under

# A flag of one of these groups replaces the whole group in the file.
_ALTERNATIVES = ({"models", "suites"}, {"torch", "python"})
# tomllib takes quadratic time over these.
_LONG_DOTTED_KEY = re.compile(rf"""(?:^|[{{,])[ \t\[]*+(?:[\w"' \t-]++\.){{{limits.NESTING}}}""", re.MULTILINE)


def load_config(path: Path | None, flags: Mapping[str, Any]) -> Config:
    """`flags` has config keys; None and empty lists mean "not given". Relative paths come back absolute."""
    given = {key: value for key, value in flags.items() if value is not None and value != []}
    from_flags = _anchored(validated(given, None), Path.cwd())
    if path is None:
        return from_flags
    from_file = _anchored(validated(_parsed(_text_of(path), path), path), path.parent)
    replaced = set(given).union(*(group for group in _ALTERNATIVES if group & set(given)))
    return from_file.model_copy(update={key: getattr(from_flags, key) for key in replaced})


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.CONFIG_BYTES + 1)
        if len(data) > limits.CONFIG_BYTES:
            raise UsageError(f"{path} is larger than the {limits.CONFIG_BYTES >> 20} MB that a config may have.")
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return re.sub(r"\r+\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error


def _parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        if not (_LONG_DOTTED_KEY.search(text) or limits.is_too_deep(values := tomllib.loads(text))):
            return values
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_hint(text, str(error))}") from error
    except RecursionError:
        pass
    raise UsageError(f"{path} is nested deeper than the {limits.NESTING} levels that a config may have.")


def _hint(text: str, error: str) -> str:
    """What word processors and web pages leave in a line cannot be seen in an editor."""
    place = re.search(r"at line (\d+), column (\d+)", error)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found and not (found.isascii() and found.isprintable()):
        return f" The character there is {found!a}: type that part again with plain quotes and spaces."
    return " Text needs quotes." if error.startswith("Invalid value") else ""


def _anchored(config: Config, folder: Path) -> Config:
    def wheel_or_name(text: str) -> str:
        is_path = "://" not in text and (text.endswith(".whl") or text.startswith((".", "~")))
        return str(under(folder, text)) if is_path else text

    python, microbench = config.python, config.microbench
    return config.model_copy(
        update={
            "models": [anchor(spec, folder) for spec in config.models],
            "paths": [under(folder, path) for path in config.paths],
            "packages": [wheel_or_name(package) for package in config.packages],
            "torch": config.torch and wheel_or_name(config.torch),
            "torchbench": config.torchbench and under(folder, config.torchbench),
            # A bare name such as python3.12 is looked up on PATH later.
            "python": python if python is None or len(python.parts) == 1 else under(folder, python),
            "microbench": microbench.model_copy(update={"files": [under(folder, each) for each in microbench.files]}),
        }
    )

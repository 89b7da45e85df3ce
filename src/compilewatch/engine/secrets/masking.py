"""Replace secrets with *** in texts, commands and records."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from compilewatch.engine.secrets.finding import Span, spans_in_command, spans_in_text
from compilewatch.engine.secrets.names import MASK, is_secret

Record = TypeVar("Record")

_SHORTEST = 4  # a shorter value cannot be told from the text around it
_LOOKS_LIKE_A_WORD = re.compile(r".{0,7}|[a-z]{0,15}")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:]*:([^/\s]+)@")
# The settings that may hold a URL with a password. A stored plan gets them back from the config.
URL_KEYS = ("index_url", "nightly_index_url", "packages", "torch")
# The fields of records that hold a program's or a user's own words. All others are names, ids, numbers or our paths.
_FREE_TEXT_FIELDS = {
    *("command", "detail", "reason", "warning", "explanation", "cure", "label", "skip", "subject", "body"),
    *("source", "text", "minimal_text", "minimal_output", "workaround", "code_diff"),
    *("storage", "url", "environments", *URL_KEYS),
}
_NEVER_TEXT_FIELDS = {"file", "interpreter", "hashes", "targets"}


class Secrets:
    """Masks the secrets of an environment and of some commands, and whatever else has the shape of a secret."""

    def __init__(
        self,
        commands: Iterable[Sequence[str]] = (),
        environment: Mapping[str, str] = os.environ,
        values: Iterable[str] = (),
    ) -> None:
        self.values = sorted({*values, *_values_in_environment(environment), *_values_in_commands(commands)})
        forms = {form for value in self.values for form in _printed_forms(value) if len(form) >= _SHORTEST}
        self._patterns = [_pattern_of(form) for form in forms]

    def mask(self, text: str) -> str:
        return _with_masks(text, [*self._known_spans(text), *spans_in_text(text)])

    def mask_command(self, command: Sequence[str]) -> list[str]:
        found = zip(command, spans_in_command(command), strict=True)
        return [_with_masks(word, [*spans, *self._known_spans(word)]) for word, spans in found]

    def mask_record(self, record: Record) -> Record:
        """Return a copy of a pydantic model, or of JSON data, with its free-text fields masked."""
        masked: Record = self.mask_field("", record)
        return masked

    def mask_field(self, name: str, value: Any, *, is_text: bool = False) -> Any:
        """Mask the value of one field. With `is_text`, all its strings are masked but the paths and hashes."""
        if name in _NEVER_TEXT_FIELDS:
            return value
        if isinstance(value, str):
            return self.mask(value) if is_text or name in _FREE_TEXT_FIELDS else value
        if isinstance(value, list) and name == "command" and all(isinstance(word, str) for word in value):
            return self.mask_command(value)
        if isinstance(value, list):
            return [self.mask_field(name, each, is_text=is_text) for each in value]
        if isinstance(value, dict):
            return {key: self.mask_field(key, each, is_text=is_text) for key, each in value.items()}
        if hasattr(value, "model_copy"):
            return value.model_copy(update=self.mask_field(name, dict(value), is_text=is_text))
        return value

    def _known_spans(self, text: str) -> Iterator[Span]:
        return (found.span() for pattern in self._patterns for found in pattern.finditer(text))


def mask(text: str) -> str:
    """Mask a text, with the secrets of this process's environment."""
    return Secrets().mask(text)


def _values_in_environment(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if is_secret(name, value):
            yield value
        for password in _PASSWORD_IN_URL.findall(value):
            yield from (password, unquote(password))


def _values_in_commands(commands: Iterable[Sequence[str]]) -> Iterator[str]:
    for command in commands:
        for word, spans in zip(command, spans_in_command(command), strict=True):
            for start, end in spans:
                is_url_login = word[:start].endswith("://")  # the user's name alone is no secret
                yield unquote(word[start:end].rpartition(":")[2]) if is_url_login else word[start:end]


def _printed_forms(value: str) -> set[str]:
    """Return the ways in which a program may print a value: as it is, escaped, in a URL, or a line at a time."""
    long_lines = [line for line in value.splitlines() if not _LOOKS_LIKE_A_WORD.fullmatch(line)]
    in_url = quote(value, safe="", errors="surrogateescape")
    return {value, value.strip(), repr(value)[1:-1], json.dumps(value)[1:-1], in_url, *long_lines} - {MASK}


def _pattern_of(form: str) -> re.Pattern[str]:
    """A password such as `torch` is masked where it stands alone, and not inside a path or a longer name."""
    if _LOOKS_LIKE_A_WORD.fullmatch(form):
        return re.compile(rf"(?:(?<![\w/.-])|(?<=\\n)){re.escape(form)}(?![\w/-]|\.\w)")
    return re.compile(re.escape(form))


def _with_masks(text: str, spans: list[Span]) -> str:
    """Replace the spans. Those that overlap become one mask."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])

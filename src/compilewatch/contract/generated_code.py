"""Normalize Inductor's generated code, so that two compiles of the same graph give the same text."""

import hashlib
import re

# Comments, paths, graph numbers and addresses.
_VARYING_PARTS = re.compile(
    r"^\s*(#(?!pragma|if|else|endif|define)|//).*$|  # .*$|(?<=['\"])/[^'\"\n]+|0x7[0-9a-f]{11}", re.MULTILINE
)
# The benchmark that Inductor appends to each generated file.
_BENCHMARK = re.compile(
    r"^def (?:get_args|benchmark_compiled_module).*?(?:^ +compiled_module_main\([^\n]*|\Z)", re.MULTILINE | re.DOTALL
)


def normalize_source(source: str) -> str:
    return _VARYING_PARTS.sub("", _BENCHMARK.sub("", source))


def fingerprint(sources: list[str]) -> str:
    """Return a hash of generated code that ignores comments, paths and white space."""
    digest = hashlib.sha256()
    for source in sources:
        digest.update(" ".join(normalize_source(source).split()).encode())
    return digest.hexdigest()[:16]

"""Generated code, less what differs between two compiles of one graph."""

import re

# Comments, paths, graph numbers and addresses.
_INCIDENTAL = re.compile(
    r"^\s*(#(?!pragma|if|else|endif|define)|//).*$|  # .*$|(?<=['\"])/[^'\"\n]+|0x7[0-9a-f]{11}", re.MULTILINE
)
_OWN_BENCHMARK = re.compile(
    r"^def (?:get_args|benchmark_compiled_module).*?(?:^ +compiled_module_main\([^\n]*|\Z)", re.MULTILINE | re.DOTALL
)


def essence(source: str) -> str:
    return _INCIDENTAL.sub("", _OWN_BENCHMARK.sub("", source))

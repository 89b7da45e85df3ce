"""The environment variables of a stage."""

import os
from pathlib import Path

from compilewatch.contract.secrets import secrets_in

# These would send every case to one cache, or switch off the caches that a real user has.
_OURS_TO_SET = ("TORCHINDUCTOR_CACHE_DIR", "TORCHINDUCTOR_FORCE_DISABLE_CACHES", "TRITON_CACHE_DIR")


def for_every_stage(code: Path) -> dict[str, str]:
    return {
        "PYTHONPATH": str(code),
        "PYTHONSAFEPATH": "1",
        "PYTHONHASHSEED": "0",  # the order of sets reaches the generated code
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
    }


def inherited(*prefixes: str) -> dict[str, str]:
    """The host's variables that start with one of these, less any secret."""
    left_out = {*secrets_in(os.environ), *_OURS_TO_SET}
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes) and name not in left_out}

"""The environment variables of a stage."""

import contextlib
import os
from pathlib import Path

from compilewatch.contract.secrets import secrets_in
from compilewatch.runners import index
from compilewatch.runners.cache import cache_folder

# These would send every case to one cache, or switch off the caches that a real user has.
_OURS_TO_SET = ("TORCHINDUCTOR_CACHE_DIR", "TORCHINDUCTOR_FORCE_DISABLE_CACHES", "TRITON_CACHE_DIR")
TUNING = ("TORCH", "TRITON_", "OMP_", "MKL_", "PYTORCH_", "ATEN_", "ONEDNN_", "MALLOC_")  # prefixes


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
        **{name: str(folder) for name, folder in download_folders().items()},
    }


def download_folders() -> dict[str, Path]:
    """The user's own where they have named one, else in our cache."""
    hugging_face = os.environ.get("HF_HOME")
    named = {
        "HF_HUB_CACHE": os.environ.get("HF_HUB_CACHE") or (hugging_face and f"{hugging_face}/hub"),
        "TORCH_HOME": os.environ.get("TORCH_HOME"),
    }
    ours = {"HF_HUB_CACHE": "huggingface", "TORCH_HOME": "torch"}
    folders = {name: Path(named[name] or cache_folder("downloads", ours[name])).expanduser().resolve() for name in ours}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    return folders


def for_downloading() -> dict[str, str]:
    """What a load container needs to reach models as the host does, tokens included."""
    found = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "HUGGING_FACE_"))}
    login = Path(found.pop("HF_TOKEN_PATH", "") or f"{found.get('HF_HOME', '~/.cache/huggingface')}/token")
    with contextlib.suppress(OSError):
        found.setdefault("HF_TOKEN", login.expanduser().read_text().strip())
    if bundle := index.ca_bundle():
        found |= dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], str(bundle))
    return {**found, **index.proxies()}


def inherited(*prefixes: str) -> dict[str, str]:
    """The host's variables that start with one of these, less any secret."""
    left_out = {*secrets_in(os.environ), *_OURS_TO_SET}
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes) and name not in left_out}

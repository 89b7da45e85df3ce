"""Choose the environment variables of a stage."""

import contextlib
import os
from pathlib import Path

from compilewatch.engine.secrets.names import credentials_in
from compilewatch.runners import package_index
from compilewatch.runners.cache import cache_folder

# These would make all cases share one compile cache, or switch off the caches that a real user has.
_NEVER_INHERITED = ("TORCHINDUCTOR_CACHE_DIR", "TORCHINDUCTOR_FORCE_DISABLE_CACHES", "TRITON_CACHE_DIR")
# Variables that change how torch compiles or runs. Containers get these from the host too.
TUNING_PREFIXES = ("TORCH", "TRITON_", "OMP_", "MKL_", "PYTORCH_", "ATEN_", "ONEDNN_", "MALLOC_")


def for_every_stage(code: Path) -> dict[str, str]:
    """Return the variables that both runners set. `code` is the folder with the stages' code."""
    return {
        "PYTHONPATH": str(code),
        "PYTHONSAFEPATH": "1",
        "PYTHONHASHSEED": "0",  # the iteration order of sets affects the generated code
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
        **{name: str(folder) for name, folder in download_folders().items()},
    }


def download_folders() -> dict[str, Path]:
    """Return the folders for downloaded models, by variable: the user's if they have set one, or else ours."""
    hf_home = os.environ.get("HF_HOME")
    hub = os.environ.get("HF_HUB_CACHE") or (hf_home and f"{hf_home}/hub") or cache_folder("downloads", "huggingface")
    torch_home = os.environ.get("TORCH_HOME") or cache_folder("downloads", "torch")
    folders = {"HF_HUB_CACHE": Path(hub).expanduser().resolve(), "TORCH_HOME": Path(torch_home).expanduser().resolve()}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    return folders


def for_downloading() -> dict[str, str]:
    """Return what a container needs to download models as the host would: tokens, certificates and proxies."""
    found = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "HUGGING_FACE_"))}
    token_file = Path(found.pop("HF_TOKEN_PATH", "") or f"{found.get('HF_HOME', '~/.cache/huggingface')}/token")
    with contextlib.suppress(OSError):
        found.setdefault("HF_TOKEN", token_file.expanduser().read_text().strip())
    if bundle := package_index.ca_bundle():
        found |= dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], str(bundle))
    return {**found, **package_index.proxy_variables()}


def from_host(*prefixes: str) -> dict[str, str]:
    """Return the host's variables that start with one of the prefixes, except secrets."""
    left_out = {*credentials_in(os.environ), *_NEVER_INHERITED}
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes) and name not in left_out}

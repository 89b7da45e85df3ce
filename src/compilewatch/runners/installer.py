"""Run uv, with the host's certificates and a cache of our own."""

import os
import subprocess

from uv import find_uv_bin

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.engine.secrets.masking import mask
from compilewatch.runners import package_index
from compilewatch.runners.cache import cache_folder


def run_uv(arguments: list[str], variables: dict[str, str], standard_input: str = "") -> str:
    """Run uv with extra environment variables, and return its output. Unsatisfiable versions raise a UsageError."""
    bundle = package_index.ca_bundle()
    # uv hard-links a venv's files to its cache. To free their space `prune` must empty that cache, so it must be ours.
    own = {"UV_CACHE_DIR": str(cache_folder("uv")), **({"SSL_CERT_FILE": str(bundle)} if bundle else {})}
    environment = {**os.environ, **own, **variables}
    command = [find_uv_bin(), *arguments, "--no-config", "--color=never"]
    done = subprocess.run(command, input=standard_input, env=environment, capture_output=True, text=True)
    if done.returncode == 0:
        return done.stdout
    message = mask(" ".join(done.stderr.split()))[-1500:]
    if "No solution found" in message:  # uv has no exit status for this
        raise UsageError(f"This torch and these packages cannot be installed. Check their versions. uv: {message}")
    raise InfrastructureError(f"uv failed: {message}")

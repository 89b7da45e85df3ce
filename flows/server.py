"""The Prefect server of a run: the one at PREFECT_API_URL, else a private one that ends with this process."""

import contextlib
import gc
import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import httpx
from filelock import FileLock

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.home import Home
from compilewatch.contract.secrets import redact

_START_SECONDS = 300
_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the terminal shows our own progress
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
}


def check_named_server() -> None:
    if url := os.environ.get("PREFECT_API_URL"):
        try:
            httpx.get(f"{url.rstrip('/')}/health", timeout=30, verify=False)  # only whether anything answers
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"No Prefect server answers at {url} ({error}). Start it, or unset PREFECT_API_URL."
            raise InfrastructureError(redact(message, os.environ)) from error


@contextlib.contextmanager
def serving(home: Home) -> Iterator[None]:
    """Import Prefect inside this, since it reads its settings when it is imported."""
    home.prefect.mkdir(parents=True, exist_ok=True)
    os.environ |= {
        **_SETTINGS,
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_PROFILES_PATH": str(home.prefect / "profiles.toml"),
    }
    with contextlib.nullcontext() if os.environ.get("PREFECT_API_URL") else _private_server(home.prefect):
        yield


@contextlib.contextmanager
def _private_server(folder: Path) -> Iterator[None]:
    """Prefect's own temporary server would outlive a kill, die of a Ctrl-C before the flow does, and be open to all."""
    password, log = f"compilewatch:{secrets.token_hex(16)}", folder / "server.log"
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",  # it has no automations, and would poll during timing
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    with contextlib.ExitStack() as stack:
        # Two servers must not migrate one database at once.
        with FileLock(folder / "start.lock"), log.open("w") as output:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
                server = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                    env=os.environ | settings,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )
                stack.enter_context(server)  # closes its standard input, and waits
            try:  # the request waits in the socket's queue until the server is ready
                httpx.get(f"{url}/health", timeout=_START_SECONDS, trust_env=False).raise_for_status()
            except httpx.HTTPError as error:
                raise InfrastructureError(f"Prefect's server did not start. {log} says why.") from error
        direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
        os.environ |= {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password, "no_proxy": direct}
        yield


def _serve(descriptor: int) -> None:
    def end_with_the_run() -> None:
        sys.stdin.read()
        os._exit(0)

    threading.Thread(target=end_with_the_run, daemon=True).start()

    gc.set_threshold(50_000)  # starting makes many objects, and little garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))

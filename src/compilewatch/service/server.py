"""Connect to a Prefect server: the external one at PREFECT_API_URL, else this home's service, else a private one."""

import contextlib
import importlib
import logging
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import httpx
from filelock import FileLock

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.home import Home
from compilewatch.progress_bar import working
from compilewatch.runners import owner
from compilewatch.runners.cache import cache_folder
from compilewatch.service.address import find_server
from compilewatch.service.password import new_password

_START_SECONDS = 300
_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the terminal shows our own progress
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
}
_PRIVATE_SERVER_SETTINGS = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",  # it has no automations, and would poll during timing
}


def configure(home: Home) -> None:
    """Set Prefect's environment variables. Call this before importing Prefect, which reads them then."""
    home.create()
    for folder in (home.prefect, home.service):  # they hold the password, and the addresses that notifications go to
        folder.mkdir(0o700, exist_ok=True)
        with contextlib.suppress(OSError):  # earlier releases let everyone read them
            folder.chmod(0o700)
    logging.raiseExceptions = False  # or Prefect prints an error for each log line that its server does not take
    os.environ |= {
        **_SETTINGS,
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_PROFILES_PATH": str(home.prefect / "profiles.toml"),
    }


@contextlib.contextmanager
def connected(home: Home) -> Iterator[None]:
    """Find a server, or start a private one for the block. Import Prefect inside the block."""
    configure(home)
    if find_server(home):
        yield
        return
    # Prefect's own temporary server has no password, survives a kill -9, and exits on Ctrl-C before the flow does.
    os.environ["PREFECT_API_AUTH_STRING"] = new_password()
    with started(home, socket.create_server(("127.0.0.1", 0)), _PRIVATE_SERVER_SETTINGS):
        yield


@contextlib.contextmanager
def started(
    home: Home, listener: socket.socket, settings: dict[str, str], ui_url: str | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server for the block, and point this process at it. Its password is PREFECT_API_AUTH_STRING.

    With `ui_url` it also has the UI, the scheduler and the home's reports.
    """
    owner.scratch_folder()
    database = home.prefect / "prefect.db"
    log = home.prefect / "server.log"
    settings = {
        **settings,
        "PREFECT_SERVER_API_AUTH_STRING": os.environ["PREFECT_API_AUTH_STRING"],
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/api"
    command = [sys.executable, "-P", "-m", "compilewatch.service.server_process", str(listener.fileno())]
    with contextlib.ExitStack() as stack:
        # Two servers must not migrate one database at once.
        with FileLock(home.prefect / "start.lock"), log.open("w") as output, _cached_empty_database(database):
            with listener:
                server = subprocess.Popen(
                    [*command, str(home.path), ui_url] if ui_url else command,
                    env=os.environ | settings,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )
                stack.enter_context(server)  # closes its standard input, and waits
            direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), host]))
            os.environ |= {"PREFECT_API_URL": url, "no_proxy": direct}
            if ui_url is None:
                importlib.import_module("prefect.flow_engine")  # this takes a second, which we would spend waiting
            try:  # the request waits in the socket's queue until the server is ready
                with working("Starting Prefect's server") if ui_url else contextlib.nullcontext():
                    httpx.get(f"{url}/health", timeout=_START_SECONDS, trust_env=False).raise_for_status()
            except httpx.HTTPError as error:
                raise InfrastructureError(f"Prefect's server did not start. {log} says why.") from error
        yield server


@contextlib.contextmanager
def _cached_empty_database(database: Path) -> Iterator[None]:
    """Start a new home's server from a copy of an empty database. Creating one takes Prefect longer than starting."""
    blank, is_new = cache_folder("blanks") / f"prefect-{metadata.version('prefect')}.db", not database.exists()
    draft = database.with_suffix(".draft")
    with contextlib.suppress(OSError):
        if is_new:
            shutil.copyfile(blank, draft).replace(database)
    yield
    if is_new and not blank.exists():
        draft = blank.with_suffix(f".{owner.OWNER_ID}")
        with contextlib.suppress(OSError, sqlite3.Error), contextlib.closing(sqlite3.connect(database)) as made:
            made.execute("vacuum into ?", [str(draft)])
            draft.replace(blank)

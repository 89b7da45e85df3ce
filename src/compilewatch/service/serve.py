"""Start the service: check the config, and start a Prefect server unless PREFECT_API_URL names one."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx

from compilewatch.contract.config import Config
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.home import Home
from compilewatch.execution.plans import plan_for
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.runners.cache import cache_folder
from compilewatch.runners.requirements import check_request
from compilewatch.service import external_server, flow_process, outbox, password, server
from compilewatch.service.access import REPORTS_PATH
from compilewatch.service.address import REPORTS_URL_VARIABLE, find_server, is_loopback, publish_address, service_lock
from compilewatch.service.schedule import next_after

_SETTINGS = {
    "PREFECT_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
}
_OPEN_SERVER_WARNING = (
    "Warning: that Prefect server has no password and takes requests from any web page, which could then run code "
    "here. Set PREFECT_SERVER_API_AUTH_STRING on it."
)


@dataclass(frozen=True)
class RunningService:
    url: str  # of Prefect's UI
    next_nightly: datetime
    server_process: subprocess.Popen[bytes] | None = None  # None if the server is external

    @property
    def server_has_exited(self) -> bool:
        return self.server_process is not None and self.server_process.poll() is not None


@contextlib.contextmanager
def running_service(project: Project, config: Config, progress: Progress) -> Iterator[RunningService]:
    """Be the home's service for the block. Import flows inside the block: Prefect reads settings on import."""
    # Mistakes in the config are reported now, and not when the nightly is due.
    due = next_after(config.nightly, datetime.now(UTC))
    outbox.check_settings(config.notify)
    check_request(config)
    plan_for(project, config, progress, "cpu" if config.workers.pool else None)
    external_server.check(project.home)
    server.configure(project.home)
    with service_lock(project.home), contextlib.ExitStack() as stack:
        flow_process.export_project(project)
        if api_url := os.environ.get("PREFECT_API_URL"):
            find_server(project.home)
            if external_server.is_open_to_web_pages(project.home, api_url):
                progress.say(_OPEN_SERVER_WARNING)
            service = RunningService(api_url.removesuffix("/").removesuffix("/api"), due)
        else:
            how_to_log_in = _set_password(project.home, config)
            (listener, url), log_seconds = _listen(config), int(max(config.retention.log_days, 1) * 86400)
            settings = {
                **_SETTINGS,
                "PREFECT_UI_STATIC_DIRECTORY": str(cache_folder("prefect-ui")),
                "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(log_seconds),
            }
            service = RunningService(
                url, due, stack.enter_context(server.started(project.home, listener, settings, url))
            )
            os.environ[REPORTS_URL_VARIABLE] = url + REPORTS_PATH
            progress.say(how_to_log_in)
        publish_address(project.home)
        yield service
        if service.server_has_exited:
            raise InfrastructureError(f"Prefect's server has exited. {project.home.prefect / 'server.log'} says why.")


def _set_password(home: Home, config: Config) -> str:
    """Put the server's password in the environment, and return how to log in. Only loopback gets one of ours."""
    if chosen := password.chosen_password():
        os.environ[password.VARIABLE] = chosen
        return f"Log in with the value of {password.VARIABLE}."
    host, url = config.service.host, config.service.url
    if not is_loopback(host) or (url and not is_loopback(httpx.URL(url).host)):
        raise UsageError(
            f"Other machines could reach {url or host}, and the password lets them run code on this one. "
            f"Set {password.VARIABLE} to a user:password of your own, or listen on 127.0.0.1."
        )
    ours = os.environ[password.VARIABLE] = password.ensure_password(home)
    shown = f": {ours}" if sys.stderr.isatty() else ""  # other users may be able to read a log
    return f"Log in with the password in {password.password_file(home)}{shown}"


def _listen(config: Config) -> tuple[socket.socket, str]:
    """Return the server's socket and the URL at which people reach it."""
    host, port, url = config.service.host, config.service.port, config.service.url
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    name = socket.getfqdn() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return listener, (url or f"http://{name}:{port}").rstrip("/")

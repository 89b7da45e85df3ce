"""How other commands find the running service of a home, and how notifications link to its reports."""

import contextlib
import ipaddress
import json
import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.runners.usage import register_home, registered_homes
from compilewatch.service import password

REPORTS_URL_VARIABLE = "COMPILEWATCH_REPORTS_URL"
_ADDRESS_FILE, _LOCK_FILE = "address.json", "serve.lock"
_URL = "PREFECT_API_URL"
_VARIABLES = (_URL, password.VARIABLE, "PREFECT_API_KEY", REPORTS_URL_VARIABLE, "no_proxy")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def report_url(home: Home, run_id: str) -> str:
    """Return the link to a run's HTML report: on the service if there is one, and otherwise as a file."""
    served = os.environ.get(REPORTS_URL_VARIABLE)
    return f"{served}/{run_id}" if served else home.report(run_id).as_uri()


@contextlib.contextmanager
def service_lock(home: Home) -> Iterator[None]:
    """Be the home's only service for the block."""
    try:
        held = FileLock(home.service / _LOCK_FILE).acquire(timeout=2)
    except Timeout:
        raise UsageError(f"`compilewatch serve` is already running on {home.path}.") from None
    with held:
        (home.service / _ADDRESS_FILE).unlink(missing_ok=True)
        yield


def publish_address(home: Home) -> None:
    """Write the server's URL and password to a file that only this user can read."""
    (file := home.service / _ADDRESS_FILE).touch(0o600)
    file.write_text(json.dumps({name: os.environ[name] for name in _VARIABLES if name in os.environ}))
    register_home(home)


def find_server(home: Home) -> bool:
    """Point this process at the server of PREFECT_API_URL, or else of the home's service. Return False without one.

    If PREFECT_API_URL names a service that this user runs on this machine, its password is found too.
    """
    if not (url := os.environ.get(_URL)):
        os.environ.update(variables := _running_service(home))
        return bool(variables)
    for each in [] if os.environ.get(password.VARIABLE) else [home, *registered_homes()]:
        found = _running_service(each)
        # A password that the user chose for another project is theirs to give.
        is_for_us = each == home or found.get(password.VARIABLE) == password.stored_password(each)
        if password.VARIABLE in found and is_for_us and _is_same_server(url, found[_URL]):
            os.environ |= {name: found[name] for name in (_URL, password.VARIABLE, "no_proxy") if name in found}
            break
    return True


def _running_service(home: Home) -> dict[str, str]:
    """Return the variables that lead to this user's service on a home. There are none if it is not running."""
    with contextlib.suppress(OSError, ValueError):  # there is no such file, or it is another user's
        variables: dict[str, str] = json.loads((file := home.service / _ADDRESS_FILE).read_text())
        try:
            with FileLock(home.service / _LOCK_FILE).acquire(blocking=False):
                return {}
        except Timeout:
            return variables if os.getuid() in (0, file.stat().st_uid) else {}
    return {}


def _is_same_server(given: str, published: str) -> bool:
    with contextlib.suppress(ValueError):
        first, second = urlsplit(given), urlsplit(published)
        are_local = is_loopback(first.hostname or "") and is_loopback(second.hostname or "")
        return (are_local or first.hostname == second.hostname) and first.port == second.port
    return False

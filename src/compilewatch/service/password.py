"""The password of a home's service. Whoever has it can run code as the service's user."""

import contextlib
import os
import secrets
from pathlib import Path

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.home import Home

VARIABLE = "PREFECT_API_AUTH_STRING"
_SHORTEST = 8


def new_password() -> str:
    """Return a random password, in the form `user:password` that Prefect wants."""
    return f"compilewatch:{secrets.token_hex(16)}"


def password_file(home: Home) -> Path:
    return home.service / "password"


def chosen_password() -> str | None:
    """Return the password that the user has set in the environment, if any."""
    password = os.environ.get(VARIABLE) or os.environ.pop("PREFECT_SERVER_API_AUTH_STRING", None)
    return _checked(password, VARIABLE) if password else None


def stored_password(home: Home) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        return password_file(home).read_text().strip() or None
    return None


def ensure_password(home: Home) -> str:
    """Return the home's password. It is made at the first call, in a file that only this user can read."""
    file = password_file(home)
    try:
        file.touch(0o600)
        file.chmod(0o600)  # an editor or a copy may have widened it
        if not (password := stored_password(home)):
            file.write_text(f"{(password := new_password())}\n")
    except OSError as error:
        raise InfrastructureError(f"Cannot keep the service's password in {file}: {error.strerror}.") from error
    return _checked(password, str(file))


def _checked(password: str, place: str) -> str:
    user, colon, secret = password.partition(":")
    if not (user and colon and len(secret) >= _SHORTEST):
        raise UsageError(f"{place} must be user:password, with a password of {_SHORTEST} characters or more.")
    return password

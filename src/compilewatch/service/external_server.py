"""Probe the Prefect server that PREFECT_API_URL names, trusting the same certificates as Prefect's client does."""

import contextlib
import os
import ssl

import certifi
import httpx

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.home import Home
from compilewatch.engine.secrets.masking import mask
from compilewatch.service import server


def check(home: Home) -> None:
    """Raise if PREFECT_API_URL is set, and no trusted server answers there."""
    if not (url := os.environ.get("PREFECT_API_URL")):
        return
    try:
        _get(home, url, "health")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if reason := _certificate_problem(error):
            message = (
                f"The certificate of the Prefect server at {url} is not trusted: {reason}. "
                "If your own authority signed it, set PREFECT_API_SSL_CERT_FILE to that authority's certificate."
            )
        else:
            message = f"No Prefect server answers at {url} ({error}). Start it, or unset PREFECT_API_URL."
        raise InfrastructureError(mask(message)) from error


def is_open_to_web_pages(home: Home, url: str) -> bool:
    """Return whether the server has no password, and also lets a browser call it from any site."""
    with contextlib.suppress(httpx.HTTPError):
        answer = _get(home, url, "version", Origin="http://elsewhere.invalid")
        return answer.is_success and "access-control-allow-origin" in answer.headers
    return False


def _get(home: Home, url: str, path: str, **headers: str) -> httpx.Response:
    verify = _trusted_certificates(home) if httpx.URL(url).scheme == "https" else True
    return httpx.get(f"{url.rstrip('/')}/{path}", headers=headers, verify=verify, timeout=30)


def _trusted_certificates(home: Home) -> ssl.SSLContext | bool:
    server.configure(home)
    from prefect.settings import get_current_settings  # they may come from variables, .env or prefect.toml

    settings = get_current_settings().api
    if settings.tls_insecure_skip_verify:
        return False
    try:
        return ssl.create_default_context(cafile=settings.ssl_cert_file or certifi.where())
    except OSError as error:
        raise UsageError(
            f"No certificates can be read from {settings.ssl_cert_file} ({error.strerror}). "
            "Set PREFECT_API_SSL_CERT_FILE to a PEM file."
        ) from error


def _certificate_problem(error: BaseException | None) -> str | None:
    """Return why a certificate was refused, if that is what caused the error."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    return _certificate_problem(error.__cause__ or error.__context__) if error else None

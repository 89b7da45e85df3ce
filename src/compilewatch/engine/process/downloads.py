"""Tell a download that failed from a fault in the code that asked for it."""

import socket
import ssl
from urllib.error import HTTPError, URLError

from compilewatch.engine.process.phases import Aborted, describe_error

# Classes of httpx, requests and urllib3. They are named, because the engine imports none of these.
_LIBRARY_ERRORS = {"TransportError", "ConnectionError", "Timeout", "ChunkedEncodingError", "MaxRetryError"}
_HTTP_LIBRARIES = ("httpx", "requests", "urllib3")
_TRY_LATER = (408, 429)  # as are all from 500 on. Others, such as 404, mean that the request is wrong.


def abort_if_a_download_failed(error: BaseException) -> None:
    """Libraries wrap the network's errors in their own, so look at all that led to this one."""
    cause: BaseException | None = error
    seen = set()
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        status = _http_status(cause)
        if 400 <= status < 500 and status not in _TRY_LATER:
            return
        if status >= 400 or _is_from_the_network(cause):
            detail = f"a download failed, so the model could not be built. Try again later: {describe_error(cause)}"
            raise Aborted("inconclusive", detail) from error
        cause = cause.__cause__ or cause.__context__


def _http_status(error: BaseException) -> int:
    status = error.code if isinstance(error, HTTPError) else getattr(getattr(error, "response", None), "status_code", 0)
    return status if isinstance(status, int) else 0


def _is_from_the_network(error: BaseException) -> bool:
    if isinstance(error, URLError):  # also that of a file: URL
        return not isinstance(error.reason, str | FileNotFoundError)
    if isinstance(error, ConnectionError | socket.gaierror | ssl.SSLError):
        return not isinstance(error, BrokenPipeError)
    classes = (each for each in type(error).__mro__ if each.__module__.startswith(_HTTP_LIBRARIES))
    return any(each.__name__ in _LIBRARY_ERRORS for each in classes)

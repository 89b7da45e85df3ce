"""ASGI middleware in front of Prefect's server. It rejects requests from other sites, and serves the HTML reports."""

import base64
import contextlib
import hmac
import re
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from compilewatch.contract.home import Home
from compilewatch.service.address import is_loopback

REPORTS_PATH = "/compilewatch/reports"
_REPORT = re.compile(rf"{REPORTS_PATH}/(\w[\w.-]*)")


class AccessMiddleware:
    """Wraps Prefect's `app`, which people reach at `url`."""

    def __init__(self, app: ASGIApp, home: Home, url: str, password: str) -> None:
        self._app, self._home, self._public, self._password = app, home, urlsplit(url), password
        # Browsers send a cookie to every port of a host. So it opens only the reports, and hides the password.
        self._cookie_name = f"compilewatch-reports-{self._public.port or 0}"
        self._cookie = hmac.new(password.encode(), b"reports", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)

        async def send_with_our_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Frame-Options"] = "DENY"  # prevents clickjacking
                if self._has_password(request):  # so that the UI's links to reports need no second login
                    cookie = f"{self._cookie_name}={self._cookie}; Path={REPORTS_PATH}; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        app = self._app
        if refusal := self._refusal(request):
            app = PlainTextResponse(refusal, 403) if scope["type"] == "http" else WebSocketClose(1008)
        elif scope["type"] == "http" and (found := _REPORT.fullmatch(scope["path"])):
            app = self._report(found[1], request)
        await app(scope, receive, send_with_our_headers)

    def _refusal(self, request: HTTPConnection) -> str | None:
        """Return why a request is refused, or None if it is allowed."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            name, origin_host = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc
        except ValueError:
            return "The request's Host or Origin is not an address."
        if origin is not None and origin_host not in (host, self._public.netloc):
            return "Pages from other sites may not use this server."
        # With DNS rebinding, a site points its own name at 127.0.0.1, and its pages then have the same origin.
        is_local = is_loopback(request.scope["server"][0]) and is_loopback(self._public.hostname or "")
        if is_local and not is_loopback(name):
            return "This server answers only as localhost. Behind a proxy, set service.url to the proxy's address."
        return None

    def _has_password(self, request: HTTPConnection) -> bool:
        """A browser asks for a user and a password. The whole `user:password` is taken as the password too."""
        with contextlib.suppress(ValueError):
            given = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic "))
            return any(hmac.compare_digest(each, self._password.encode()) for each in (given, given.partition(b":")[2]))
        return False

    def _report(self, run_id: str, request: HTTPConnection) -> Response:
        has_cookie = hmac.compare_digest(request.cookies.get(self._cookie_name, "").encode(), self._cookie.encode())
        if not (has_cookie or self._has_password(request)):
            return PlainTextResponse(
                "Log in with the service's password.", 401, {"WWW-Authenticate": 'Basic realm="compilewatch"'}
            )
        if not (report := self._home.report(run_id)).is_file():
            return PlainTextResponse(
                f"That run has no saved report. Try: compilewatch report {run_id} --format html", 404
            )
        # A report holds users' text and has the same origin as the API, so it must not be able to send requests.
        return FileResponse(report, headers={"Content-Security-Policy": "connect-src 'none'; form-action 'none'"})

"""The process of our own Prefect server: python -m compilewatch.service.server_process SOCKET [HOME URL].

With HOME and URL it is the service's server, which also has the UI, the scheduler and that home's reports.
"""

import gc
import os
import socket
import sys
import threading
from pathlib import Path


def _serve(descriptor: str, home: str | None = None, url: str = "") -> None:
    def end_with_the_parent() -> None:
        sys.stdin.read()  # returns when the parent closes the pipe or dies
        os._exit(0)

    threading.Thread(target=end_with_the_parent, daemon=True).start()

    gc.disable()  # starting makes many objects, and little garbage
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.types import ASGIApp

    from compilewatch.contract.home import Home
    from compilewatch.service.access import AccessMiddleware

    app: ASGIApp = create_app(ephemeral=home is None, final=True)
    if home:
        app = AccessMiddleware(app, Home(Path(home)), url, os.environ["PREFECT_SERVER_API_AUTH_STRING"])
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    _serve(*sys.argv[1:])

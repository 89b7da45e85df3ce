"""Start the service, workers and a webhook as a user would, and watch them from outside."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
from measuring import COMMAND, Stored

NEVER = "0 0 29 2 *"
# A config that times net.py quickly, without Inductor. Changes of speedup and of compile time are not raised.
TIMES_ONE_MODEL = """
    models = ["net.py"]
    stages = ["performance"]
    runner = "local"
    device = "cpu"
    variants = ["plain"]
    custom_variants.plain.backend = "eager"
    timing = { budget = 0.1, min_processes = 2 }
    regressions.min_change = { speedup = 9, cold_compile_s = 9, warm_compile_s = 9 }
"""
# Stays in its first compile for as long as a file `hold` lies beside it, and says so with `holding`.
HOLDS = """
    import fcntl, os, pathlib, time
    from compilewatch.engine.process import device_lock
    HERE = pathlib.Path(__file__).parent
    def build():
        def forward(x):
            if torch.compiler.is_compiling():
                wait()
            return x + 1
        return forward, (torch.ones(3),)
    @torch.compiler.disable
    def wait():
        for _, lock in device_lock._open_locks:  # or timed tests beside this one would wait for it
            fcntl.flock(lock, fcntl.LOCK_UN)
        while (HERE / "hold").exists():
            if os.access(HERE, os.W_OK):
                (HERE / "holding").touch()
            time.sleep(0.1)
"""
HOLDS_WHEN_BUILT = HOLDS.replace("def build():", "def build():\n        wait()")


def until(condition, seconds=300):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.5)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return found


class Started:
    """A command in the background."""

    def __init__(self, folder, *arguments, **variables):
        self._log = folder / f"{arguments[0]}-{time.monotonic_ns()}.log"
        environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
        with self._log.open("w") as log:
            command = [COMMAND, *map(str, arguments)]
            self.process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)

    @property
    def said(self):
        return self._log.read_text()

    def until(self, condition):
        def or_ended():
            has_ended, value = self.process.poll() is not None, condition()
            assert value or not has_ended, self.said
            return value

        return until(or_ended)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        print(self.said)


class _Patient(httpx.HTTPTransport):
    """The server answers 503 while its SQLite file is busy, and Prefect's own client then asks again too."""

    def handle_request(self, request):
        while (response := super().handle_request(request)).status_code == 503:
            response.close()
            time.sleep(0.2)
        return response


class Api:
    """A service, through its server."""

    def __init__(self, port, password=None):
        self.url, auth = f"http://127.0.0.1:{port}", tuple(password.split(":")) if password else None
        self.api = httpx.Client(
            base_url=f"{self.url}/api", trust_env=False, timeout=60, auth=auth, transport=_Patient()
        )

    def until(self, condition):
        return until(condition)

    def is_ready(self):
        with contextlib.suppress(httpx.HTTPError):
            return self.deployment("bisect")["enforce_parameter_schema"]

    def deployment(self, name):
        return self.api.get(f"/deployments/name/compilewatch/{name}").raise_for_status().json()

    def start(self, name, **request):
        return self.api.post(f"/deployments/{self.deployment(name)['id']}/create_flow_run", json=request)

    def flow_runs(self, name):
        wanted = {"deployments": {"name": {"any_": [name]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return self.api.post("/flow_runs/filter", json=wanted).json()

    def ended(self, flow_run_id):
        def look():
            flow_run = self.api.get(f"/flow_runs/{flow_run_id}").json()
            return flow_run["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and flow_run

        return self.until(look)


class Service(Started, Api):
    def __init__(self, folder, password=None):
        port, self.stored = free_port(), Stored(folder)
        self.variables = {"PREFECT_API_AUTH_STRING": password} if password else {}
        (shared := folder / "tmp").mkdir(exist_ok=True)
        (shared / "runner_storage").touch()  # as unusable as another user's
        Started.__init__(self, folder, "serve", "--port", port, TMPDIR=shared, **self.variables)
        self.until(lambda: "Serving at" in self.said)
        self.password = (
            password or Path(re.search(r"Log in with the password in (.+)", self.said)[1]).read_text().strip()
        )
        Api.__init__(self, port, self.password)
        self.variables["PREFECT_API_URL"] = f"{self.url}/api"

    def log_in(self, page):
        """As a user does it, in the form that the UI shows first."""
        page.goto(self.url)
        page.locator("input[type=password]").fill(self.password)
        page.get_by_role("button", name="Login").click()
        page.get_by_role("link", name="Deployments").first.wait_for()


@contextlib.contextmanager
def webhook(answer=lambda message: 200, path="/a-secret-path"):
    """Yield a server's URL, and the messages that it accepted. `answer` gives a status, or (status, Retry-After)."""
    taken = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, retry_after = given if isinstance(given := answer(message), tuple) else (given, None)
            taken.extend([message] if status == 200 else [])
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{path}", taken
        finally:
            server.shutdown()

"""The local process from which cases are forked. It runs one stage after another, so torch is imported only once."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.job import Job
from compilewatch.engine.secrets.masking import mask
from compilewatch.runners import stage_variables
from compilewatch.runners.cache import short_hash, stage_code_folder

# A server runs none of the user's code itself, so the next run in the same environment can reuse it. A bisection does.
_idle: list["ForkServer"] = []
_idle_lock = threading.Lock()
_MAX_IDLE = 2


class ForkServer:
    """A `python -m compilewatch.stages -` process. It reads jobs from stdin, and exits when stdin closes."""

    @classmethod
    def reuse_or_start(
        cls, python: Path, job: Job, libraries: Path | None = None, *, may_reuse: bool = True
    ) -> "ForkServer":
        """Return an idle server with the same interpreter, fetched libraries and settings, or start a new one."""
        environment = {**stage_variables.from_host(""), **stage_variables.for_every_stage(stage_code_folder())}
        paths = [environment["PYTHONPATH"], os.environ.get("PYTHONPATH"), libraries]
        environment["PYTHONPATH"] = ":".join(str(path) for path in paths if path)
        # Our venvs have no bytecode. Let Python save it for the modules that are used.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        tuning = stage_variables.from_host(*stage_variables.TUNING_PREFIXES)
        key = short_hash(python, job.toolchain, job.device, Path.cwd(), environment["PYTHONPATH"], tuning)
        with _idle_lock:
            for server in _idle:
                if may_reuse and server._key == key and server.is_alive():
                    _idle.remove(server)
                    return server
        return cls(python, environment, key)

    def __init__(self, python: Path, environment: dict[str, str], key: str) -> None:
        self._key, self._busy = key, False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, "-m", "compilewatch.stages", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            bufsize=0,
            start_new_session=True,
        )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def start_stage(self, job_file: Path, secrets: dict[str, str]) -> None:
        """Send the server a job, with the secret environment variables that this stage may see."""
        assert self._process.stdin
        self._busy = True
        with contextlib.suppress(BrokenPipeError):  # `wait` reports a dead server
            self._process.stdin.write(json.dumps({"job": str(job_file), "secrets": secrets}).encode() + b"\n")

    def wait(self, seconds: float) -> bool:
        """See `StageProcess.wait`. The server prints a line when a stage has finished."""
        assert self._process.stdout
        if select.select([self._process.stdout], [], [], seconds)[0] and self._process.stdout.readline():
            self._busy = False
        elif (status := self._process.poll()) is not None:
            self._log.seek(0)
            log = mask(self._log.read().decode(errors="replace"))[-2000:]
            raise InfrastructureError(f"The stage's process ended with status {status}.\n{log}".strip())
        return not self._busy

    def stop(self) -> None:
        """Stop the current stage, if there is one. An idle server stays alive for the next stage."""
        if self._busy:
            self.shut_down()

    def release(self) -> None:
        """Make the server available to later runs of this process."""
        with _idle_lock:
            _idle.append(self)
            while len(_idle) > _MAX_IDLE:
                _idle.pop(0).shut_down()

    def shut_down(self) -> None:
        if self.is_alive():
            self._process.terminate()  # on SIGTERM, the server kills its cases first
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5 if self._busy else 0)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for stream in filter(None, (self._process.stdin, self._process.stdout, self._log)):
            stream.close()

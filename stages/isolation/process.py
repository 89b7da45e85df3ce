"""The parent's handle on one forked child."""

import contextlib
import json
import os
import signal
import time
from pathlib import Path

from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.names import Status
from compilewatch.engine.process import resources
from compilewatch.engine.process.children import ProcessResult, ProcessSpec
from compilewatch.stages.isolation.child import run_child
from compilewatch.stages.isolation.log import CaseLog

_CHUNK_BYTES = 1 << 16
_MAX_CHUNKS_PER_POLL = 256  # so that a model that prints without end still meets its timeout


class ChildProcess:
    """Forks a child when it is created, and then collects the child's messages and output.

    The child uses the GPU at position `gpu` of `job.gpus`, and holds the device locks of the positions in `locked`.
    """

    def __init__(self, spec: ProcessSpec, job: Job, gpu: int, folder: Path, log: CaseLog, locked: list[int]) -> None:
        self._timeout, self._log = spec.timeout, log
        (self._messages, child_messages), (self._output, child_output) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            run_child(spec, job, gpu, locked, folder, child_messages, child_output)
        for read_end, write_end in ((self._messages, child_messages), (self._output, child_output)):
            os.close(write_end)
            os.set_blocking(read_end, False)
        self.open_pipes = [self._messages, self._output]
        self._partial_line = b""
        self._outcome: Outcome | None = None
        self._phase, self._phase_tag = None, None
        self._earlier_seconds = self._charged_seconds = self._seconds_at_last_poll = 0.0
        self._working_since: float | None = time.monotonic()  # None while the child waits for the device lock
        self._oom_kills_before = resources.oom_kill_count()

    @property
    def seconds(self) -> float:
        """How long the child has run, without its waits for the device lock."""
        return self._earlier_seconds + (0 if self._working_since is None else time.monotonic() - self._working_since)

    def poll(self) -> ProcessResult[Outcome] | None:
        """Read what the child has sent. Return its result if it has finished, died or timed out."""
        exited = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        self._receive()
        # Time spent waiting for a CPU is not charged, or a busy machine would turn passes into timeouts.
        seconds = self.seconds
        self._charged_seconds += (seconds - self._seconds_at_last_poll) * resources.available_cpu_fraction()
        self._seconds_at_last_poll = seconds
        if self._outcome:
            return self._finish(self._outcome)
        if exited and exited.si_code == os.CLD_EXITED:
            return self.kill("crash", f"the process exited with status {exited.si_status}")
        if exited and exited.si_status == signal.SIGKILL and resources.oom_kill_count() > self._oom_kills_before:
            return self.kill("oom", "the kernel killed the process for lack of memory")
        if exited:
            names = {each.value: each.name for each in signal.Signals}
            cause = names.get(exited.si_status, f"signal {exited.si_status}")
            return self.kill("crash", f"the process died of {cause}")
        if self._charged_seconds > self._timeout:
            self.print_stack()
            return self.kill("timeout", f"no result after {self._timeout:.0f} s")
        return None

    def resident_bytes(self) -> int:
        return resources.resident_bytes(self.pid)

    def print_stack(self) -> None:
        """Make the child write its stack trace into the log."""
        os.kill(self.pid, signal.SIGUSR1)
        time.sleep(0.1)
        self._receive()

    def kill(self, status: Status, cause: str) -> ProcessResult[Outcome]:
        """End the child, and return a result that gives the cause and the phase that it was in."""
        return self._finish(Outcome(status=status, detail=f"while {self._phase}: {cause}" if self._phase else cause))

    def _finish(self, outcome: Outcome) -> ProcessResult[Outcome]:
        seconds = self.seconds
        for kill in (os.kill, os.killpg):  # the group holds its compilers, and whatever the model started
            with contextlib.suppress(ProcessLookupError):
                kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self._messages)
        os.close(self._output)
        return ProcessResult(outcome, seconds, self._charged_seconds, self._phase_tag)

    def _receive(self) -> None:
        *lines, self._partial_line = (self._partial_line + self._read_available(self._messages)).split(b"\n")
        self._log.add(self._read_available(self._output))
        for line in lines:
            kind, _, text = line.decode().partition(" ")
            if kind == "phase":
                self._phase, self._phase_tag = json.loads(text)
            elif kind == "outcome":
                self._outcome = Outcome.model_validate_json(text)
            else:
                self._earlier_seconds = self.seconds
                self._working_since = time.monotonic() if kind == "working" else None

    def _read_available(self, pipe: int) -> bytes:
        chunks: list[bytes] = []
        with contextlib.suppress(BlockingIOError):
            while pipe in self.open_pipes and len(chunks) < _MAX_CHUNKS_PER_POLL:
                chunks.append(os.read(pipe, _CHUNK_BYTES))
                if not chunks[-1]:
                    self.open_pipes.remove(pipe)
        return b"".join(chunks)

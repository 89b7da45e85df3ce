"""Start a program with the watcher injected, and stay out of its way until it ends."""

import contextlib
import ctypes
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.program_runs import RunOptions
from compilewatch.contract.programs import ProgramSettings, WatchSettings, is_python
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.engine.watch.process_log import INTACT, STOP, VARIABLE, Instructions, watched_processes
from compilewatch.watching import processes
from compilewatch.watching.output_relay import OutputRelay

START_FILE, END_FILE = "start.json", "end.json"
_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_PR_SET_PDEATHSIG = 1  # prctl(2): choose the signal that a process gets when its parent dies
_POLL_SECONDS = 0.05
_SECONDS_FOR_OTHER_RANKS = 1  # to reach `max_calls` too
# After SIGTERM, a program is killed when it has written almost nothing for the first of these, or after the second.
_SECONDS_TO_EXIT, _MOST_SECONDS_TO_EXIT = 30, 600
_BYTES_OF_PROGRESS = 1 << 20
_SECONDS_FOR_HELPERS = 3  # Inductor's compile workers, for example, end a moment after their parent
_KEPT_OUTPUT_CHARACTERS = 2000


class ProgramStart(FrozenModel):
    command: str
    time: float
    is_eager: bool = False
    targets: list[str] = []  # of --compile


class ProgramEnd(FrozenModel):
    """How a program ended."""

    exit_code: int  # as `subprocess` gives it: negative for a signal
    seconds: float
    last_output: str = ""  # empty if it did not fail, or wrote to a terminal
    limit_reached: Literal["max_calls", "max_seconds"] | None = None
    signal_passed_on: str | None = None  # the last signal that `watch` itself received
    left_running: list[str] = []  # the names of its processes that outlived it; what they do later is not seen

    @property
    def was_interrupted(self) -> bool:
        """Whether Ctrl-C or a signal from outside stopped it. It may have handled that, and exited with 0."""
        # A shell exits with 128 plus the number of the signal that ended its command.
        stops = [code for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) for code in (-each, 128 + each)]
        return self.signal_passed_on is not None or (self.exit_code in stops and not self.limit_reached)


def with_plain_python(program: ProgramSettings) -> ProgramSettings:
    """Replace the path of an interpreter by `python`, which then means that of the chosen environment."""
    first, *arguments = program.command
    return program.model_copy(update={"command": ["python", *arguments]}) if is_python(first) else program


def _with_interpreter(
    program: ProgramSettings, environment: Mapping[str, str], python: Path
) -> tuple[ProgramSettings, dict[str, str]]:
    """Make `python`, and commands such as `torchrun` that are installed beside it, mean that interpreter."""
    first, *arguments = program.command
    command = [str(python) if first in ("python", "python3") else first, *arguments]
    path = os.pathsep.join([str(python.parent), environment.get("PATH", os.defpath)])
    return program.model_copy(update={"command": command}), {**environment, "PATH": path}


def run_program(
    program: ProgramSettings,
    settings: WatchSettings,
    logs: Path,
    package: Path,
    environment: Mapping[str, str],
    python: Path | None,
    options: RunOptions = RunOptions(),  # noqa: B008
) -> ProgramEnd:
    """Run the program on this process's standard streams.

    `package` is the folder of our own code. `python`, if given, is what the command `python` is to mean.
    """
    logs.mkdir(parents=True, exist_ok=True)
    secrets, given = Secrets([program.command], environment), Secrets([program.command], {}).values
    checks = settings.check and options.checks and not options.is_eager
    wanted = {"check": checks, "eager_random": settings.eager_random or options.eager_random}
    is_measured = options.is_traced or options.change or options.profiled  # checking the targets would disturb that
    targets = program.compile if checks and not is_measured else []
    instructions = Instructions(
        str(logs),
        **settings.model_dump() | wanted,
        compile=targets,
        max_calls=program.max_calls,
        secrets=given,
        options=options,
    )
    command = shlex.join(secrets.mask_command(program.command))
    start = ProgramStart(command=command, time=time.time(), is_eager=options.is_eager, targets=targets)
    (logs / INTACT).touch()
    (logs / START_FILE).write_text(start.model_dump_json(), encoding="utf-8")
    if python:
        program, environment = _with_interpreter(program, environment, python)
    python_path = filter(None, [str(package / "engine" / "watch" / "startup"), environment.get("PYTHONPATH")])
    watched = {**environment, **instructions.as_environment(), "PYTHONPATH": os.pathsep.join(python_path)}
    with OutputRelay(environment) as relay:
        try:
            process = _Program(program, watched, relay)
        except OSError as error:
            end = ProgramEnd(exit_code=127, seconds=0, last_output=f"{error.filename}: {error.strerror}")
        else:
            end = process.wait(logs, program.max_seconds)
    has_failed = end.exit_code != 0 and not end.limit_reached
    last_output = secrets.mask(end.last_output)[-_KEPT_OUTPUT_CHARACTERS:] if has_failed else ""
    end = end.model_copy(update={"last_output": last_output})
    with contextlib.suppress(OSError):  # the program may have filled the disk; the result then says less
        (logs / END_FILE).write_text(end.model_dump_json(), encoding="utf-8")
    return end


class _Program:
    """The running program. It is killed if this process dies."""

    def __init__(self, program: ProgramSettings, environment: Mapping[str, str], relay: OutputRelay) -> None:
        self._relay, self._started = relay, time.monotonic()
        # In a terminal it stays in our process group, so that it can read input and Ctrl-Z works. The terminal then
        # signals it directly. Elsewhere it gets a group of its own, so that it receives each signal once, from us.
        self._shares_group = _has_terminal()
        self._signal: signal.Signals | None = None
        self._mark = {VARIABLE: environment[VARIABLE]}  # all of its processes inherit this, and no others have it
        prctl = ctypes.CDLL(None).prctl
        self._process = subprocess.Popen(
            program.command,
            cwd=program.folder,
            env=environment,
            stdout=relay.streams[0],
            stderr=relay.streams[1],
            close_fds=False,
            process_group=None if self._shares_group else 0,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )

    def wait(self, logs: Path, max_seconds: float | None) -> ProgramEnd:
        """Wait for the end. Stop the program after `max_seconds`, or when it asks for that."""
        limit, has_asked = max_seconds or float("inf"), False
        with self._forwarding_signals(), processes.readable_after_exit(self._process.pid) as exited:
            while self._process.poll() is None and (left := limit - self._seconds) >= 0:
                # Wake rarely: each time may take a core from one of the program's threads, and the others wait for it.
                self._relay.pass_on(min(left, _SECONDS_FOR_OTHER_RANKS), exited)
                if (grace := _time_left_for_other_ranks(logs)) is not None:
                    limit, has_asked = min(limit, self._seconds + grace), True
            seconds, is_stopped = self._seconds, self._process.poll() is None
            if is_stopped:
                self._stop(logs)
            left_running = self._wait_for_others(_SECONDS_FOR_HELPERS)
            deadline = time.monotonic() + 1  # something that the program left running may go on writing
            while self._relay.pass_on(0) and time.monotonic() < deadline:
                pass
        return ProgramEnd(
            exit_code=self._process.returncode,
            seconds=seconds,
            last_output=self._relay.tail,
            limit_reached=("max_calls" if has_asked else "max_seconds") if is_stopped else None,
            signal_passed_on=self._signal and self._signal.name,
            left_running=left_running,
        )

    def _stop(self, logs: Path) -> None:
        """Send SIGTERM, and give the program the time to save a checkpoint. Kill it if it neither ends nor writes."""
        # A shell would not pass the signal on. But a DataLoader whose worker is signalled raises in the main process.
        compiling = watched_processes(logs)
        workers = {each for pid in compiling for each in processes.with_descendants(pid)[1:]} - compiling
        _send(signal.SIGTERM, [pid for pid in self._all_processes() if pid not in workers])
        start = last_progress = time.monotonic()
        written = {pid: processes.bytes_written(pid) for pid in self._all_processes()}
        # A shell ends at once, while the program that it started may still be at work.
        while self._process.poll() is None or self._processes().keys() - workers:
            (logs / STOP).unlink(missing_ok=True)  # a process at `max_calls` waits for this
            self._relay.pass_on(_POLL_SECONDS)
            now = {pid: processes.bytes_written(pid) for pid in self._all_processes()}
            if sum(count - written.get(pid, 0) for pid, count in now.items()) > _BYTES_OF_PROGRESS:
                written, last_progress = now, time.monotonic()
            if time.monotonic() > min(last_progress + _SECONDS_TO_EXIT, start + _MOST_SECONDS_TO_EXIT):
                break
        _send(signal.SIGKILL, self._all_processes())
        self._process.wait()

    def _wait_for_others(self, seconds: float) -> list[str]:
        """Wait up to `seconds` for the processes that outlive the program. Return the names of those that remain."""
        deadline = time.monotonic() + seconds
        while (others := self._processes()) and time.monotonic() < deadline:
            self._relay.pass_on(_POLL_SECONDS)
        return sorted(others.values())

    def _processes(self) -> dict[int, str]:
        return processes.running_with(self._mark, None if self._shares_group else self._process.pid)

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    @contextlib.contextmanager
    def _forwarding_signals(self) -> Iterator[None]:
        def forward(number: int, frame: object) -> None:
            if number not in (signal.SIGUSR1, signal.SIGUSR2):
                self._signal = signal.Signals(number)
            if not self._shares_group and number in (*_FROM_TERMINAL, signal.SIGHUP):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._process.pid, number)  # these usually go to a whole group
            elif not (self._shares_group and number in _FROM_TERMINAL):
                self._process.send_signal(number)

        numbers = [signal.Signals[name] for name in _FORWARDED]
        previous = {each: signal.signal(each, forward) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _all_processes(self) -> list[int]:
        descendants = processes.with_descendants(self._process.pid) if self._process.poll() is None else []
        return list(dict.fromkeys([*descendants, *self._processes()]))


def _time_left_for_other_ranks(logs: Path) -> float | None:
    """Return None until a process has asked to be stopped. Counting from its request keeps run times comparable."""
    try:
        waited = time.time() - (logs / STOP).stat().st_mtime
    except OSError:
        return None
    return min(max(_SECONDS_FOR_OTHER_RANKS - waited, 0), _SECONDS_FOR_OTHER_RANKS)  # a file server has its own clock


def _send(number: int, pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY))
    except OSError:
        return False
    return True

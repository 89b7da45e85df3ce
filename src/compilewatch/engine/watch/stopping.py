"""Hold a program at `max_calls` until `watch` has sent it SIGTERM."""

import contextlib
import sys
import time

from compilewatch.engine.watch.process_log import STOP, ProcessLog

_POLL_SECONDS = 0.02


def wait_to_be_stopped(log: ProcessLog) -> None:
    """Return only if the program has survived the signal. It then goes on, as it must to save a checkpoint."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    try:
        (log.folder / STOP).touch()
    except OSError:  # nobody would ever send the signal
        return
    while (log.folder / STOP).exists():  # it is removed once the signal has been sent
        time.sleep(_POLL_SECONDS)

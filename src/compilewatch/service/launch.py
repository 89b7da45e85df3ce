"""Prepare a command-line process to run a flow."""

import contextlib
from collections.abc import Iterator, Sequence

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.home import Home
from compilewatch.execution.disks import check_disks
from compilewatch.execution.run import Run
from compilewatch.progress_bar import working
from compilewatch.report.progress import Progress
from compilewatch.service import external_server, server


@contextlib.contextmanager
def prefect_session(home: Home, progress: Progress, runs: Sequence[Run] = ()) -> Iterator[None]:
    """Find or start a Prefect server for the block. Import flows inside the block: Prefect reads settings on import.

    Prefect takes about as long to start as an environment does, so the environment stage of `runs` starts first.
    """
    external_server.check(home)
    with _disk_faults(home), contextlib.ExitStack() as stack:
        if not any(run.streams for run in runs):  # or the terminal belongs to the user's program
            stack.enter_context(working("Running", is_announced=True))
        for run in runs:
            stack.enter_context(run.in_progress())
            run.start_environment_early()
        stack.enter_context(server.connected(home))
        from compilewatch.service import ui

        ui.logged_progress(progress)
        stack.callback(ui.flush)
        with ui.prefect_errors():
            yield


@contextlib.contextmanager
def _disk_faults(home: Home) -> Iterator[None]:
    """Report a full or read-only home in place of the error that it caused. Prefect's database is in the home too."""
    try:
        yield
    except (InfrastructureError, OSError):
        check_disks(home.path)
        raise

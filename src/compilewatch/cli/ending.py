"""Finish a command: exit cleanly on Ctrl-C, or write the report and apply --fail-on."""

import contextlib
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import typer

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home

_INTERRUPTED_STATUS = 130


@contextlib.contextmanager
def exit_on_interrupt(advice: str = "") -> Iterator[None]:
    """On Ctrl-C or SIGTERM, print the advice and exit with status 130."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except Exception:
        raise
    except BaseException:  # KeyboardInterrupt, or what Prefect and asyncio turn it into
        print(f"Stopped. {advice}".strip(), file=sys.stderr)
        raise typer.Exit(_INTERRUPTED_STATUS) from None


def check_output(home: Home, output: Path | None) -> None:
    """Refuse an --output that would overwrite the database or a journal."""
    if output and any(map(output.resolve().is_relative_to, (home.database, home.journals, home.retracted))):
        raise UsageError(f"{output} is where the results are stored. Write the report elsewhere.")


def report_and_exit(
    home: Home,
    run_id: str | None,
    output_format: str = "text",
    output: Path | None = None,
    fail_on: Literal["regression", "open", "failure"] | None = None,
    others: Sequence[str] = (),
) -> None:
    """Print a run's report, or write it to `output`. Then exit with status 1 if the run has what `fail_on` names.

    `others` are further runs of the same night, which the report and the gate cover too.
    """
    from compilewatch.report.formats import render_report
    from compilewatch.store.gates import should_fail

    text = render_report(home, run_id, output_format, others)
    if output is None:
        print(text, end="")
    else:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(text, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write {output}: {error.strerror}.") from error
    if fail_on and run_id and any(should_fail(home, each, fail_on) for each in (run_id, *others)):
        raise typer.Exit(1)

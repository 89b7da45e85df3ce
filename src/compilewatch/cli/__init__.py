"""The command line, one file a command. Each imports what is slow only when it runs, so that --help is quick."""

import sys
from typing import Annotated, NoReturn

import typer

from compilewatch.cli.accept import accept
from compilewatch.cli.bisect import bisect
from compilewatch.cli.compare import compare
from compilewatch.cli.confirm import confirm
from compilewatch.cli.doctor import doctor
from compilewatch.cli.export import export
from compilewatch.cli.import_ import import_
from compilewatch.cli.init import init
from compilewatch.cli.list_ import list_
from compilewatch.cli.nightly import nightly
from compilewatch.cli.prune import prune
from compilewatch.cli.query import query
from compilewatch.cli.report import report
from compilewatch.cli.run import run
from compilewatch.cli.serve import serve
from compilewatch.cli.worker import worker
from compilewatch.contract.errors import CompilewatchError, InfrastructureError
from compilewatch.report.rows import printable

_LONGEST_LINE = 2000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    init,
    run,
    compare,
    confirm,
    bisect,
    query,
    report,
    accept,
    import_,
    export,
    serve,
    nightly,
    worker,
    prune,
    list_,
    doctor,
):
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"compilewatch {version('compilewatch')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Check that torch.compile still captures your models, gets them right and makes them faster."""


def main() -> None:
    try:
        app()
    except CompilewatchError as error:
        _end_with(error)
    except OSError as error:
        if error.filename is None:
            raise
        _end_with(InfrastructureError(f"Cannot use {error.filename}: {error.strerror}."))


def _end_with(error: CompilewatchError) -> NoReturn:
    """A message may quote bad input, of any length and with any characters."""
    half = _LONGEST_LINE // 2
    lines = [
        line if len(line) <= _LONGEST_LINE else f"{line[:half]}[...]{line[-half:]}" for line in str(error).split("\n")
    ]
    print("compilewatch:", "\n".join(map(printable, lines)), file=sys.stderr)
    sys.exit(error.exit_status)

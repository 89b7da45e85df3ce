"""The command line. Each command is a function in the module of the same name.

A command imports slow modules inside its function, so that --help stays quick.
"""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from compilewatch.contract.errors import CompilewatchError, InfrastructureError
from compilewatch.report.rows import printable

# In the order of --help. A name that Python reserves has an underscore at its end.
_COMMANDS = (
    *("init", "run", "watch", "kit", "diagnose", "profile", "tune", "compare", "confirm", "bisect"),
    *("query", "report", "accept", "import_", "retract", "export"),
    *("serve", "nightly", "worker", "prune", "list_", "doctor"),
)
_MAX_LINE_LENGTH = 2000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for name in _COMMANDS:
    module = import_module(f"{__name__}.{name}")
    function, settings = getattr(module, name), getattr(module, "CONTEXT_SETTINGS", None)
    app.command(name.rstrip("_"), cls=getattr(function, "command_class", None), context_settings=settings)(function)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"compilewatch {version('compilewatch')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Check that torch.compile still captures your models, gives the right numbers and makes them faster."""


def main() -> None:
    """Run a command. An expected error is printed as a message, without a traceback."""
    gc.set_threshold(50_000)  # imports make many objects, and little garbage
    atexit.register(gc.freeze)  # or Python would search them all once more as it exits
    try:
        app()
    except CompilewatchError as error:
        _exit_with(error)
    except OSError as error:
        if error.filename is None:
            raise
        _exit_with(InfrastructureError(f"Cannot use {error.filename}: {error.strerror}."))


def _exit_with(error: CompilewatchError) -> NoReturn:
    # A message may quote bad input, so long lines are shortened and control characters are escaped.
    half, lines = _MAX_LINE_LENGTH // 2, str(error).split("\n")
    lines = [line if len(line) <= _MAX_LINE_LENGTH else f"{line[:half]}[...]{line[-half:]}" for line in lines]
    print("compilewatch:", "\n".join(map(printable, lines)), file=sys.stderr)
    sys.exit(error.exit_status)

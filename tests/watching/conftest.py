import os
import sys
from pathlib import Path

import pytest
from needs import unavailable

from compilewatch.contract.programs import ProgramSettings, WatchSettings
from compilewatch.runners.cache import stage_code_folder
from compilewatch.watching.launch import run_program
from compilewatch.watching.outcome import read_outcome

OLDEST = Path(os.environ.get("COMPILEWATCH_OLDEST_TORCH", Path(__file__).parents[2] / ".venv" / "oldest-torch"))


@pytest.fixture(scope="module")
def python():
    """The Python that has the oldest torch that we support."""
    if not (python := OLDEST / "bin" / "python").exists():
        unavailable("run scripts/setup --oldest-torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # it was installed without bytecode
        yield python


@pytest.fixture(scope="session")
def programs():
    return Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def watch(tmp_path_factory):
    """Run a shell command under the watcher, with no journal or database. Return its outcome and its folder."""

    def run(command, max_calls=None, max_seconds=None, **settings):
        folder = tmp_path_factory.mktemp("watched")
        words = ["sh", "-c", command] if isinstance(command, str) else command
        program = ProgramSettings(command=words, folder=folder, max_calls=max_calls, max_seconds=max_seconds)
        package, settings = stage_code_folder() / "compilewatch", WatchSettings(**settings)
        run_program(program, settings, folder / "logs", package, os.environ, Path(sys.executable))
        return read_outcome(folder / "logs", str(folder / "logs")), folder

    return run

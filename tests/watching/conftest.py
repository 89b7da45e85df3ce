import os
import sys
from pathlib import Path

import pytest

from compilewatch.contract.programs import ProgramSettings, WatchSettings
from compilewatch.runners.cache import stage_code_folder
from compilewatch.watching.launch import run_program
from compilewatch.watching.outcome import read_outcome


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

"""What a stage is given."""

from pathlib import Path

from compilewatch.contract.base import Frozen
from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.names import Device, Stage


class Job(Frozen):
    stage: Stage
    cases: list[Case] = []
    device: Device = "cpu"
    config: Config = Config()
    planned: list[Stage] = []  # all the run's stages
    import_paths: list[Path] = []
    first_paths: list[Path] = []  # those that go before installed packages
    orders: Path | None = None  # a named pipe. With one, the stage measures a round for each order, until it closes.

    output: Path  # the JSON Lines file to which results are appended
    artifacts: Path  # logs and repro scripts, kept with the run
    scratch: Path  # compiler caches, shared by the run's stages and removed after it
    toolchain: Path  # compiler probes and precompiled headers, kept with the environment
    locks: Path  # shared by all runs on this machine
    lifeline: Path | None = None  # locked by the host for as long as it lives

    def kept_as(self, artifact: Path) -> str:
        """An artifact's path as records hold it: relative to the home folder, which may move."""
        return str(Path("artifacts", self.artifacts.name, artifact.relative_to(self.artifacts)))

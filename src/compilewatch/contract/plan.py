"""The plan of a run: which cases go through which stages, and in what environment."""

from pathlib import Path

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.devices import DeviceName
from compilewatch.contract.programs import commands_of
from compilewatch.contract.stages import ENVIRONMENT, Stage


class GitCheckout(FrozenModel):
    """The git repository that holds the user's code."""

    root: Path
    revision: str | None  # None if tracked files have uncommitted changes
    is_copy: bool = False  # True if the code is read from our copy of `revision`, not from the working tree


class Plan(FrozenModel):
    """Everything needed to start or resume a run. It is the first record of the run's journal."""

    config: Config
    device: DeviceName
    cases: dict[str, Case]  # by id
    # Each stage's case ids, with the stages in running order. One that follows failures has none until the run.
    stages: dict[Stage, list[str]]
    import_paths: list[Path] = []  # folders from which models may import
    checkout: GitCheckout | None = None
    pins: dict[str, str] = {}  # package versions to use, for those of these packages that get installed
    reuse: str | None = None  # an image or interpreter that we built with those versions; used if it still exists
    hardware: str | None = None  # the hardware class of the workers that run it, or None to run it here
    is_incremental: bool = False  # whether it may reuse earlier results; see docs/operations.md

    @property
    def commands(self) -> list[list[str]]:
        """The commands of its programs, and of those in the config that it does not run."""
        return [*commands_of(self.cases.values()).values(), *(each.command for each in self.config.programs.values())]

    @property
    def is_attached(self) -> bool:
        """Whether this is one program that `compilewatch watch` runs as its own child, with no environment stage."""
        return ENVIRONMENT not in self.stages

"""The input of a stage."""

from pathlib import Path

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.devices import CPU, DeviceName
from compilewatch.contract.diagnosis import EarlierFault, Failure
from compilewatch.contract.measurements import EarlierTiming
from compilewatch.contract.program_runs import RunOptions
from compilewatch.contract.stages import STAGES, Stage


class Job(FrozenModel):
    """The cases that one stage must run, and where it writes. The host saves it as JSON for the stage's process."""

    stage: Stage
    cases: list[Case] = []
    device: DeviceName = CPU
    gpus: list[str] = []  # the ids of the GPUs to spread the cases over; if empty, they run on the first visible one
    config: Config = Config()
    planned_stages: list[Stage] = []  # all the stages of the run
    import_paths: list[Path] = []  # folders from which models may import
    priority_paths: list[Path] = []  # those of `import_paths` that are searched before installed packages
    # A named pipe. If it is set, the stage times one round for each `RoundRequest` line, until the pipe closes.
    round_requests: Path | None = None
    streams: Path | None = None  # a folder of named pipes, which a watched program gets as stdin, stdout and stderr
    is_eager: bool = False  # whether programs run with the compiler off
    program_run: RunOptions | None = None  # that of the `RoundRequest` that is being served
    # Whether the user has chosen the stage's environment. If not, a command keeps the interpreter that it names.
    has_chosen_environment: bool = True
    # What came with the cases that an earlier stage emitted, by case id.
    failures: dict[str, Failure] = {}
    earlier_faults: dict[str, EarlierFault] = {}
    # For the performance stage of an incremental run.
    is_incremental: bool = False
    is_recheck: bool = False  # whether the compiler caches come from an earlier run in place of this one
    earlier_timings: dict[str, EarlierTiming] = {}  # by case id

    output: Path  # the JSON Lines file to which results are appended
    artifacts: Path  # logs and repro scripts, kept with the run
    scratch: Path  # compiler caches, shared by the run's stages and removed after it
    toolchain: Path  # compiler probes and precompiled headers, kept with the environment
    locks: Path  # the device's lock files, shared by all runs on this machine
    host_lock: Path | None = None  # locked while the host is alive; a stage that finds it unlocked exits

    @property
    def runs_programs(self) -> bool:
        """Whether its cases are the user's own programs. A job never has those and others."""
        return any(case.source.kind == "program" for case in self.cases)

    @property
    def has_network(self) -> bool:
        """Whether it may download, and so gets the user's tokens."""
        return STAGES[self.stage].network or self.runs_programs

    @property
    def interim_output(self) -> Path:
        """The JSON Lines file to which `Interim` records are appended."""
        return self.output.with_suffix(".interim")

    @property
    def is_precise_round(self) -> bool:
        """Whether this is a round of `compare --precision`, which must not share a memory layout with earlier ones."""
        return self.round_requests is not None and self.config.compare.precision is not None

    def stored_path(self, artifact: Path) -> str:
        """Return an artifact's path relative to the home folder, so that records stay valid if the home moves."""
        return str(Path("artifacts", self.artifacts.name, artifact.relative_to(self.artifacts)))

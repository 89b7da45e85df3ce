"""Everything that a user can set, in compilewatch.toml or by a flag.

Each key is described by the docstring below it. Only the manual's generator reads those, from the source. Do not turn
on pydantic's `use_attribute_docstrings`: every stage would then have to find and parse the source when it starts.
A field's `description` is the short hint that the service's forms show.
"""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.devices import DeviceChoice
from compilewatch.contract.diagnosis import DiagnoseSettings
from compilewatch.contract.experiments import CompareSettings
from compilewatch.contract.exporters import ExporterSettings
from compilewatch.contract.fuzzing import FuzzSettings
from compilewatch.contract.microbench import MicrobenchSettings
from compilewatch.contract.names import DType
from compilewatch.contract.programs import ProgramSettings, WatchSettings
from compilewatch.contract.regressions import RegressionSettings
from compilewatch.contract.service import (
    NightlySettings,
    NotifySettings,
    RetentionSettings,
    ServiceSettings,
    WorkerSettings,
)
from compilewatch.contract.stages import Stage
from compilewatch.contract.tuning import TuneSettings
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workload_settings import GenerateSettings, TrainLoopSettings
from compilewatch.contract.workloads import INFERENCE, Mode

Positive = Annotated[float, Field(gt=0, le=1e9)]
Cores = Annotated[int, Field(gt=0, le=4096)]
Name = Annotated[str, Field(min_length=1)]


class ModelOverride(FrozenModel):
    """Settings for the models whose name matches a shell pattern. The pattern is the NAME of the table.

    An example is `[overrides."timm_*"]`. If several patterns match, the later ones win. A pattern that nearly matches a
    name gets a warning.
    """

    batch_size: Annotated[int, Field(gt=0, lt=2**63)] | None = None
    """The batch size. A model file's `build(batch_size)` receives it. For any other model, the rows of the inputs
    are repeated or cut.
    """
    timeout: Positive | None = None
    """The time limit in seconds for these models, in place of the top-level `timeout`."""
    skip: Name | None = None
    """Skip these models. The value is the reason, which is stored with the result."""
    pretrained: bool | None = None
    """Download trained weights for a library's model. Without this, such models are untrained."""


class TimingSettings(FrozenModel):
    """How long the performance stage times each case. See docs/measurements.md.

    A case is timed in several fresh processes. Each process times pairs of one eager call and one compiled call.
    """

    min_processes: int = Field(3, ge=2)
    """The smallest number of processes in which a case is timed."""
    min_pairs: int = Field(12, ge=2)
    """The smallest number of pairs that are timed, over all of a case's processes."""
    precision: Positive = 0.02
    """No further process starts once the half-width of the speedup's 95% interval is below this. 0.02 is 2%."""
    budget: Positive = 10
    """No further process starts once the case has taken this many seconds."""
    keep_code: bool = False
    """Keep the generated code, and a script that times the model. Their paths are in the columns `compilations.code`
    and `accuracy.repro`.
    """
    keep_trace: bool = False
    """Keep a profiler trace. Its path is in the column `speedups.trace`."""


class Config(FrozenModel):
    """The whole config file. docs/config-keys.md is generated from the docstrings of its fields and tables."""

    # What to measure
    suites: list[Name] = Field([], description="Built-in sets of models or kernels.")
    """The built-in sets of cases to run: `smoke`, `huggingface`, `timm`, `torchvision`, `workloads`, `cache`,
    `operators`, `kernels` or `exporters`. If there are no suites, models or programs, `smoke` runs.
    """
    models: list[Name] = Field([], description="Your own models, or single entries of a suite.")
    """Your own models, or single entries of a suite. docs/models.md lists the ways to name a model."""
    programs: dict[Name, ProgramSettings] = {}
    include: list[Name] = []
    """Run only the cases whose name matches one of these shell patterns. A pattern that nearly matches a name gets a
    warning. For kernels and exporter cases, a pattern may also match just the name of the kernel or program.
    """
    exclude: list[Name] = []
    """Leave out the cases whose name matches one of these shell patterns. They are matched as for `include`."""
    overrides: dict[str, ModelOverride] = {}
    stages: list[Stage] = Field([], description="The stages that these need are run too.")
    """The stages to run. The stages that they depend on run too. If the list is empty, all stages run except
    `fuzz`, `profile`, `tune`, `cache` and `exporters`. `diagnose` runs only for models that fail `accuracy`.
    """
    modes: list[Mode] = Field([INFERENCE], min_length=1, description="What one step of the model does.")
    """What one step of the model does. `inference` is the forward pass without gradients, and `training` is the
    forward and backward pass. docs/models.md describes `train-loop` and `generate`.
    """
    dtypes: list[DType] = Field(["native"], min_length=1, title="Types", description="native keeps the model's own.")
    """The data types to run in. `native` keeps the model as it was built. `autocast` uses bfloat16 where the device
    supports it.
    """
    variants: list[Name] = Field(["default"], min_length=1, description="Ways to compile.")
    """The ways to compile each model. A name is a built-in variant from docs/configuration.md, or a table under
    `custom_variants`.
    """
    custom_variants: dict[str, VariantSettings] = {}
    track: Name = "default"
    """The name of the history that the run joins. A run is compared only with earlier runs on the same track."""

    # Where to measure it
    runner: Literal["auto", "docker", "local"] = "auto"
    """Where the stages run: in containers (`docker`) or in a subprocess (`local`). `auto` uses containers if it can.
    See docs/runners.md.
    """
    device: DeviceChoice = "auto"
    """The device to measure on. `auto` uses a GPU if there is one."""
    torch: Name | None = None
    """The torch to test: a version, `latest`, `nightly`, or the path or URL of a wheel. If it is not set, the
    installed version is used, or the base image's own torch.
    """
    python: Path | None = None
    """Run the stages locally with this interpreter. It must have torch and pydantic."""
    base_image: Name | None = None
    """The image that the containers are built on. It needs Python 3.11 or later and a compiler. If it is not set, an
    image is chosen for the device.
    """
    packages: list[Name] = []
    """More requirements or wheels to install in the environment that the stages run in."""
    index_url: Name | None = None
    """The package index to install from. If it is not set, the host's index is used, from the settings of uv or pip."""
    nightly_index_url: Name | None = None
    """The package index that has nightly builds of torch. If it is not set, PyTorch's own is used."""
    paths: list[Path] = []
    """More folders that your models import from."""
    torchbench: Path | None = None
    """The folder of a TorchBench checkout, for models that are named `torchbench:NAME`."""

    # Limits
    timeout: Positive = 900
    """The time limit in seconds for one case in one stage. Time spent waiting for the device does not count. Time
    spent waiting for a CPU on an overloaded machine does not count either, up to a total of four times the limit.
    """
    blame_timeout: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 120
    """The time limit in seconds for finding the compiler layer that caused a wrong result. 0 turns the search off.
    See docs/accuracy.md.
    """
    memory_limit_gb: Positive | None = None
    """The memory limit in GB for all the cases that run at the same time. If it is not set, it is 85% of the
    machine's memory. A case that is stopped while others are running is tried again alone.
    """
    threads: Cores | None = None
    """The number of threads that torch uses. If it is not set, it is the number of physical cores."""
    jobs: Cores | None = None
    """The number of cases that run at the same time. If it is not set, there is one for each core that has 8 GB of
    memory to go with it, and at most 16. On GPUs there is one for each GPU.
    """

    train_loop: TrainLoopSettings = TrainLoopSettings()
    generate: GenerateSettings = GenerateSettings()
    timing: TimingSettings = TimingSettings()
    microbench: MicrobenchSettings = MicrobenchSettings()
    exporters: ExporterSettings = ExporterSettings()
    watch: WatchSettings = WatchSettings()
    diagnose: DiagnoseSettings = DiagnoseSettings()
    tune: TuneSettings = TuneSettings()
    fuzz: FuzzSettings = FuzzSettings()
    regressions: RegressionSettings = RegressionSettings()
    compare: CompareSettings = CompareSettings()

    nightly: NightlySettings = NightlySettings()
    service: ServiceSettings = ServiceSettings()
    notify: NotifySettings = Field(NotifySettings(), exclude=True)  # never stored: a webhook's URL is a secret
    workers: WorkerSettings = WorkerSettings()
    retention: RetentionSettings = RetentionSettings()

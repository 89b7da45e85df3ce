"""What the stages measure. Each measurement in `Outcome` fills the `raw` table of the same name."""

import math
import statistics
from typing import Literal

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.caches import CacheCheck
from compilewatch.contract.diagnosis import Diagnosis, Failure, WorkaroundCheck
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.exporters import ExportResult
from compilewatch.contract.fuzzing import CampaignResult
from compilewatch.contract.microbench import Microbench
from compilewatch.contract.names import FindingKind, Layer, Status
from compilewatch.contract.profiles import Profile
from compilewatch.contract.stages import STAGES, Stage
from compilewatch.contract.tuning import Tuning


class Environment(FrozenModel):
    """The software and hardware that a run was measured on."""

    torch_version: str
    torch_git: str | None
    python: str
    cuda: str | None
    driver: str | None
    triton: str | None
    compiler: str | None
    cpu: str
    cores: int
    gpu: str | None
    threads: int
    affinity: str
    allocator: str
    packages: dict[str, str]
    image: str | None = None
    interpreter: str | None = None


class Load(FrozenModel):
    """The size of a model and its inputs, and a hash of its source files."""

    parameters: int
    input_shapes: str
    batch_size: int | None
    source_hash: str | None


class DynamoEvent(FrozenModel):
    """A graph break, a recompile or a skipped frame, with its place in the source."""

    reason: str
    file: str | None
    line: int | None
    count: int = 1
    detail: str | None = None
    explanation: str | None = None  # the reason in plain words
    cure: str | None = None
    seconds: float | None = None  # what it cost; the view `program_findings` says how that is measured


class Coverage(FrozenModel):
    """How much of a model Dynamo captured. See docs/measurements.md."""

    graphs: int
    graph_calls: int
    captured_ops: int
    total_ops: int
    captured_us: float
    total_us: float
    calls_captured: int
    unique_graphs: int
    autograd_captures: int
    autograd_compiles: int
    breaks: list[DynamoEvent]
    recompiles: list[DynamoEvent]
    skipped_frames: list[DynamoEvent]
    recompiles_per_length: float | None = None  # for generate: the graphs that each prompt after the first added


class Accuracy(FrozenModel):
    """How far compiled is from the reference. `error` is compiled's relative error, and `eager_error` is eager's."""

    # What differs: values, gradient, mutation, dtype, shape, aliasing, nonfinite, structure or random. In a train-loop
    # it may also be bias, trajectory, memory or recompiles, and `call` is the step.
    kind: str | None = None
    tensor: str | None = None  # the tensor that failed, or the one furthest from the reference
    call: int | None = None
    error: float | None = None
    eager_error: float | None = None
    reference: Literal["float64", "eager"] | None = None
    warning: str | None = None
    blame: Layer | None = None
    repro: str | None = None  # relative to the home folder
    rank: int | None = None  # the one at fault, if the others are not
    quantization_error: float | None = None  # the relative error of eager with quantized weights, from eager without
    quantized_share: float | None = None  # of the parameters' elements


class TrajectoryPoint(FrozenModel):
    """One step of a train-loop, or one token of generate. The view `trajectories` defines the values."""

    step: int
    label: str | None = None
    eager_value: float | None = None
    compiled_value: float | None = None
    error: float | None = None
    noise: float | None = None
    memory_mb: float | None = None
    compiles: int | None = None


class Trajectory(FrozenModel):
    points: list[TrajectoryPoint]


class Compilation(FrozenModel):
    """How long one compile took, by phase, and what it generated."""

    cache: Literal["cold", "warm"]
    # The times are None when other work ran beside the compiler.
    seconds: float | None = None
    dynamo_s: float | None = None
    aot_autograd_s: float | None = None
    inductor_s: float | None = None
    native_s: float | None = None
    queued: float | None = None  # the fraction of its time that the compiler's main thread waited for a CPU
    kernels: int | None = None
    moved_mb: float | None = None  # what the kernels read and write, by Inductor's count; unknown if it used its cache
    fingerprint: str | None = None  # a hash of the generated code
    fallbacks: dict[str, int] = {}  # operators that Inductor left to eager
    cudagraph_skips: int | None = None
    code: str | None = None  # relative to the home folder


class Samples(FrozenModel):
    """One process's timings, in milliseconds per call. The first two lists pair up by position."""

    eager_ms: list[float]
    compiled_ms: list[float]
    unpaired_ms: list[float] = []  # more of the compiled function, in a round of `compare --precision`
    calls_per_sample: int = 1
    recompiles: int = 0
    load: float | None = None  # the fraction of our cores' time that other processes took
    steal: float | None = None  # the fraction that the hypervisor took
    gpu_clock_mhz: float | None = None
    gpu_throttle: str | None = None
    disturbed: str | None = None  # why these samples are unreliable, if they are

    @property
    def log_ratios(self) -> list[float]:
        return [math.log(eager / compiled) for eager, compiled in zip(self.eager_ms, self.compiled_ms, strict=True)]

    @property
    def log_speedup(self) -> float:
        return statistics.median(self.log_ratios)

    @property
    def speedup(self) -> float:
        return math.exp(self.log_speedup)


class EarlierTiming(FrozenModel):
    """A case's last full timing. An incremental run stops timing the case as soon as it agrees with this."""

    run_id: str
    speedup: float
    compiled_ms: float


class Performance(FrozenModel):
    """The timings and peak memory of one case, eager and compiled."""

    processes: list[Samples]
    eager_peak_mb: float | None = None
    compiled_peak_mb: float | None = None
    warning: str | None = None
    trace: str | None = None  # relative to the home folder
    agrees_with: str | None = None  # if the timing was cut short: the run of its `EarlierTiming`
    # For generate. Each is the median over the processes.
    first_token_ms: float | None = None
    eager_first_token_ms: float | None = None
    tokens_per_s: float | None = None
    eager_tokens_per_s: float | None = None


class CompiledFunction(FrozenModel):
    """What happened to one function, or class of module, that a watched program compiled, on one rank."""

    function: str
    file: str | None
    line: int | None
    rank: int | None
    calls: int
    checked_calls: int
    checked_gradients: int  # the calls whose backward pass was checked too
    wrong_calls: int
    refused_calls: int  # those that were chosen for a check, but could not be checked safely
    eager_calls: int
    graph_breaks: int
    recompiles: int
    limit_call: int | None  # the call that hit the recompile limit
    compile_s: float
    last_compile_call: int | None
    last_compile_at_s: float | None  # since the program started
    checking_s: float
    cache_hits: int
    cache_misses: int
    # One call, without its backward pass. They are known if the Python of a few calls could be replayed.
    eager_ms: float | None = None
    compiled_ms: float | None = None
    speedup: float | None = None
    called_by: str | None = None  # with --compile: the test or the line whose call was checked first


class ProgramFinding(FrozenModel):
    """One thing worth knowing about a watched program. docs/watch.md lists the kinds."""

    kind: FindingKind
    detail: str
    function: str | None = None
    rank: int | None = None
    call: int | None = None  # the first with this finding, counting the function's calls from 1
    file: str | None = None
    line: int | None = None
    cure: str | None = None
    count: int = 1
    saved_case: str | None = None  # a model file, relative to the home folder
    seconds: float | None = None  # as in `DynamoEvent`


class Program(FrozenModel):
    """One run of a watched program. Seconds are those of its slowest rank, and calls are summed over the ranks."""

    command: str
    exit_code: int | None
    # Whether it ran to its end, or to `max_calls`. Only then can its counts and times be compared with another run's.
    is_complete: bool
    seconds: float | None
    compile_s: float
    checking_s: float
    cold_compile_s: float | None  # `compile_s`, if nothing came from a cache
    run_s: float | None  # `seconds` without compiling and checking
    compiled_calls: int
    checked_calls: int
    eager_fallbacks: int
    functions: list[CompiledFunction]
    findings: list[ProgramFinding]
    breaks: list[DynamoEvent]
    recompiles: list[DynamoEvent]
    skipped_frames: list[DynamoEvent]
    source_hash: str | None = None  # of the user's modules that were imported before its last compile
    was_interrupted: bool = False  # by Ctrl-C or a signal from outside, and not by one of its limits
    step_ms: float | None = None  # from one call of its busiest function to the next, without compiling and checking
    speedup: float | None = None  # of its timed functions together


class Outcome(FrozenModel):
    """How a case ended in one stage, and what was measured before it ended."""

    status: Status
    detail: str | None = None

    environment: Environment | None = None
    load: Load | None = None
    coverage: Coverage | None = None
    accuracy: Accuracy | None = None
    trajectory: Trajectory | None = None
    cache_check: CacheCheck | None = None
    compilation: Compilation | None = None
    performance: Performance | None = None
    profile: Profile | None = None
    tuning: Tuning | None = None
    microbench: Microbench | None = None
    export: ExportResult | None = None
    program: Program | None = None
    campaign: CampaignResult | None = None
    diagnosis: Diagnosis | None = None
    workaround_check: WorkaroundCheck | None = None

    emits: list[Emitted] = []

    def emitted(self, stage: Stage) -> list[Emitted]:
        """Return the cases that this outcome of `stage` sends on. A failure goes to the stages that explain it."""
        followers = [name for name, spec in STAGES.items() if spec.follows_failure and spec.needs == stage]
        if followers and (failure := self.failure):
            return [*self.emits, Emitted(stages=followers, failure=failure)]
        return self.emits

    @property
    def failure(self) -> Failure | None:
        """What there is to diagnose in an outcome of the accuracy stage."""
        checked = self.accuracy or Accuracy()
        # A crash has a repro script only if it happened in compiled code.
        if self.status in ("mismatch", "error") or (self.status == "crash" and checked.repro):
            return Failure(status=self.status, blame=checked.blame)
        return None

"""What the stages measure. Each model that a result carries is one table in the database's `raw` schema."""

from typing import Literal

from compilewatch.contract.base import Frozen
from compilewatch.contract.names import Layer


class Environment(Frozen):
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


class Load(Frozen):
    parameters: int
    input_shapes: str
    batch_size: int | None
    source_hash: str | None


class Site(Frozen):
    """Something that Dynamo gave up on or did again, and where."""

    reason: str
    file: str | None
    line: int | None
    count: int = 1
    detail: str | None = None


class Coverage(Frozen):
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
    breaks: list[Site]
    recompiles: list[Site]
    skipped_frames: list[Site]


class Accuracy(Frozen):
    kind: str | None = None  # what differs: values, gradient, mutation, dtype, shape, aliasing, nonfinite, structure
    tensor: str | None = None  # the tensor that failed, or the one furthest from the reference
    call: int | None = None
    error: float | None = None
    eager_error: float | None = None
    reference: Literal["float64", "eager"] | None = None
    warning: str | None = None
    blame: Layer | None = None
    repro: str | None = None  # relative to the home folder


class Compilation(Frozen):
    cache: Literal["cold", "warm"]
    # The times are None when other work ran beside the compiler.
    seconds: float | None = None
    dynamo_s: float | None = None
    aot_autograd_s: float | None = None
    inductor_s: float | None = None
    native_s: float | None = None
    queued: float | None = None  # the share of its time that the compiler's main thread waited for a CPU
    kernels: int | None = None
    fingerprint: str | None = None
    fallbacks: dict[str, int] = {}  # operators that Inductor left to eager
    cudagraph_skips: int | None = None
    code: str | None = None  # relative to the home folder


class Samples(Frozen):
    """One process's timings, in milliseconds a call. The two lists pair up by position."""

    eager_ms: list[float]
    compiled_ms: list[float]
    calls_per_sample: int = 1
    recompiles: int = 0
    load: float | None = None  # the share of our cores' time that other processes took
    steal: float | None = None  # the share that the hypervisor took
    gpu_clock_mhz: float | None = None
    gpu_throttle: str | None = None
    disturbed: str | None = None


class Performance(Frozen):
    processes: list[Samples]
    eager_peak_mb: float | None = None
    compiled_peak_mb: float | None = None
    warning: str | None = None
    trace: str | None = None  # relative to the home folder

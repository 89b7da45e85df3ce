"""Record how long a compile took, and what code it generated."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal

from compilewatch.contract.generated_code import fingerprint
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Compilation, Outcome
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import inductor, toolchain
from compilewatch.engine.process import device_lock, resources
from compilewatch.engine.process.phases import phase
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.tensors import Function

# A Triton kernel's source is a string in older versions of torch, and a definition in newer ones.
_KERNEL = re.compile(
    r"^\W*((?:cpp|triton)_\w+) = async_compile\.|^extern \"C\".*\bvoid +(cpp_\w+)\(|^def (triton_\w+)\(", re.MULTILINE
)
# Matrix products and convolutions go to tuned libraries by design, as `extern_kernels`. They are not fallbacks.
_FALLBACK = re.compile(
    r"^\s+(?:\w+ = )?(?:torch\.ops\.(?!inductor|_quantized)|(?=aten\.))(\w+\.\w+)[\w.]*\(", re.MULTILINE
)


class CompileRecorder:
    """Records compiles. Make each call of a compiled workload through `run`.

    `compilation` describes the first call, and `sources` collects the code that all the calls generated. If `timed` is
    set, the first call waits until it has the device to itself; otherwise no times are recorded.
    """

    def __init__(self, compiler: Compiler, cache: Literal["cold", "warm"], *, timed: bool) -> None:
        self._compiler, self._cache, self._timed = compiler, cache, timed
        self.compilation: Compilation | None = None
        self.sources: list[str] = []

    def run(self, step: Function) -> Any:
        with self.recording():
            return step()

    @contextmanager
    def recording(self) -> Iterator[None]:
        is_timed = self._timed and self.compilation is None
        seconds_before, skips_before = inductor.compile_seconds(), inductor.cudagraph_skips()
        with (
            device_lock.exclusive(then_queue=True) if is_timed else nullcontext(),
            inductor.generated_code() as sources,
            inductor.bytes_moved() as moved,
            inductor.run_time_compile_seconds() as run_time_seconds,
        ):
            start = resources.thread_times()
            yield
            running, waiting = (now - then for now, then in zip(resources.thread_times(), start, strict=True))
        self.sources += sources
        queued = waiting / (running + waiting) if running else None
        kernels = sum(len({"".join(names) for names in _KERNEL.findall(source)}) for source in sources)
        counted = [each for each in moved if each is not None]
        self.compilation = self.compilation or Compilation(
            **({**self._seconds_since(seconds_before), "queued": queued} if is_timed else {}),
            cache=self._cache,
            kernels=kernels if sources else None,
            moved_mb=sum(counted) / 1e6 if 0 < len(counted) == len(sources) else None,
            fingerprint=fingerprint(sources) if sources else None,
            fallbacks=Counter(name for source in sources for name in _FALLBACK.findall(source)),
            cudagraph_skips=inductor.cudagraph_skips() - skips_before,
        )
        # A CUDA graph is recorded on the second call. A later call that compiles again, for new shapes, is left out.
        if self._timed and (is_timed or not sources):
            added = {
                name: getattr(self.compilation, name) + sum(run_time_seconds) for name in ("seconds", "inductor_s")
            }
            self.compilation = self.compilation.model_copy(update=added)

    def _seconds_since(self, before: dict[str, float]) -> dict[str, Any]:
        """Return the time of each part of the compiler, and their sum."""
        parts = {name: max(0.0, seconds - before[name]) for name, seconds in inductor.compile_seconds().items()}
        parts["dynamo_s"] += self._compiler.export_seconds
        parts["aot_autograd_s"] += max(0.0, self._compiler.package_seconds - parts["inductor_s"] - parts["native_s"])
        return {"seconds": sum(parts.values()), **parts}


def prepare_timed_compile(job: Job) -> None:
    """Pay this process's one-time costs of compiling, so that they are not in the model's compile time."""
    if (device := get_device(job.device)).is_accelerator:  # on a CPU, the parent did it before the fork
        with phase("warming up the compiler", "inconclusive"):
            toolchain.warm_up_after_fork(device.torch_device, job.toolchain / "inductor")


def record_cold_compile(model: Model, folder: Path, *, timed: bool) -> Outcome:
    """Compile the model by running one step, and return what that cost. The compiler's cache must be empty."""
    compiler = model.compiler(folder)
    workload, recorder = model.new_workload(compiler), CompileRecorder(compiler, "cold", timed=timed)
    with phase("compiling", "error"):
        recorder.run(workload.step)
    return Outcome(status="pass", compilation=recorder.compilation)

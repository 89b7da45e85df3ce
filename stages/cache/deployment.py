"""Start a model in a new interpreter, check it, and note what it took from the cache.

A forked child would not do. It has its parent's hash seed and addresses, so a key that depends on them would still hit.
"""

import contextlib
import importlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.internals import inductor
from compilewatch.engine.internals.cache_lookups import Lookup, record_lookups
from compilewatch.engine.origins import module_files
from compilewatch.engine.process import device_lock
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.stages.isolation import placement
from compilewatch.stages.isolation.child import outcome_of
from compilewatch.stages.shared.outcomes import to_outcome
from compilewatch.stages.shared.recorder import CompileRecorder
from compilewatch.stages.sources import SOURCES, model_of

CHANGE_FACTOR = 0.75  # it keeps a number's sign, and a probability's range


@dataclass(frozen=True)
class Deployment:
    case: Case
    job: Job
    folder: Path
    cache: Path
    hash_seed: int = 1
    save_artifacts: Path | None = None
    load_artifacts: Path | None = None
    changes: Literal["weights", "attributes"] | None = None  # what to scale in the model, once it is built


@dataclass
class Start:
    """How a deployment went."""

    outcome: Outcome
    lookups: list[Lookup] = field(default_factory=list)
    compile_seconds: float | None = None
    imported: dict[str, str] = field(default_factory=dict)  # the file of each module, by name

    @staticmethod
    def load(file: Path) -> "Start":
        return pickle.loads(file.read_bytes())  # type: ignore[no-any-return]


def start_in_new_interpreter(deployment: Deployment, file: Path) -> Outcome:
    """Pass if the interpreter has left its `Start` in the file."""
    file.write_bytes(pickle.dumps(deployment))
    # TMPDIR holds the precompiled headers, which are no part of the cache that is rehearsed.
    variables = {**os.environ, "PYTHONHASHSEED": str(deployment.hash_seed), "TMPDIR": str(deployment.job.toolchain)}
    code = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import main; main({str(file)!r})"
    with phase("starting from the cache", "inconclusive"):
        with device_lock.exclusive() if deployment.save_artifacts is None else contextlib.nullcontext():
            status = subprocess.run([sys.executable, "-X", "faulthandler", "-c", code], env=variables).returncode
        if status < 0:
            raise Aborted("crash", f"the process died of {signal.Signals(-status).name}")
        if status:
            raise RuntimeError(f"the interpreter exited with status {status}")
    return Outcome(status="pass")


def main(file: str) -> None:
    deployment, start = pickle.loads(Path(file).read_bytes()), Start(Outcome(status="pass"))
    inductor.use_cache(deployment.cache)
    placement.set_threads(deployment.job)
    start.outcome = outcome_of(lambda: _check(deployment, start))
    Path(file).write_bytes(pickle.dumps(start))
    sys.stdout.flush()
    os._exit(0)


def _check(deployment: Deployment, start: Start) -> Outcome:
    case, job = deployment.case, deployment.job
    model = model_of(case, job.device).as_single_pass()
    compiler = model.compiler(deployment.folder)
    recorder = CompileRecorder(compiler, "warm", timed=True)
    if deployment.load_artifacts and deployment.load_artifacts.exists():
        with phase("loading the saved artifacts", "error"):
            torch.compiler.load_cache_artifacts(deployment.load_artifacts.read_bytes())
    with record_lookups() as start.lookups, _changing_model(case, deployment.changes):
        outcome = to_outcome(check_workload(model, compiler, recorder.run))
    start.compile_seconds = recorder.compilation.seconds if recorder.compilation else None
    start.imported = module_files(list(sys.modules))
    if deployment.save_artifacts:
        with phase("saving the cache's artifacts", "error"):
            if saved := torch.compiler.save_cache_artifacts():
                deployment.save_artifacts.write_bytes(saved[0])
    return outcome


@contextlib.contextmanager
def _changing_model(case: Case, changes: str | None) -> Iterator[None]:
    """Make every build of the model, eager or compiled, scale its tensors or its modules' float attributes."""
    source = importlib.import_module(SOURCES[case.source.kind])
    build = source.build

    def changed_build(**arguments: Any) -> Any:
        built = build(**arguments)
        modules = list(built[0].modules()) if isinstance(built[0], torch.nn.Module) else []
        if changes == "weights":
            held = (
                each for module in modules for each in (*module.parameters(), *module.buffers(), *vars(module).values())
            )
            changed: Any = {id(each): each for each in held if torch.is_tensor(each) and each.is_floating_point()}
            for tensor in changed.values():
                tensor.data = tensor.data * CHANGE_FACTOR
        else:
            changed = [(each, k, v) for each in modules for k, v in vars(each).items() if type(v) is float and v]
            for module, name, value in changed:
                setattr(module, name, value * CHANGE_FACTOR)
        if not changed:
            raise Aborted("skipped", f"the model has no {'weights' if changes == 'weights' else 'constant'} to change")
        return built

    with patch.object(source, "build", changed_build if changes else build):
        yield

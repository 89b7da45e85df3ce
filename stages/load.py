"""The load stage: fetch and build each model, and run its step eagerly."""

import hashlib
import json
import sys
from pathlib import Path

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Load
from compilewatch.contract.records import Outcome
from compilewatch.stages import models
from compilewatch.stages.isolation import threads
from compilewatch.stages.isolation.task import Driver, Task, phase
from compilewatch.stages.step import Step
from compilewatch.stages.tensors import batch_size_of


def imports(job: Job) -> list[str]:
    return models.imports(job.cases)


def drive(case: Case, job: Job) -> Driver:
    ended = yield Task(lambda: _load(case, job.device), case.timeout)
    return ended.outcome


def _load(case: Case, device: str) -> Outcome:
    with phase("building the model", "eager_error"):
        step = Step(models.build(case, device), case, device)
    state = step.state()
    tensors = [value for value in state["input"].values() if isinstance(value, torch.Tensor) and not value.is_nested]
    load = Load(
        parameters=sum(parameter.numel() for parameter in state["parameter"].values()),
        input_shapes=", ".join(f"{str(each.dtype).removeprefix('torch.')}{list(each.shape)}" for each in tensors),
        batch_size=batch_size_of(step.program.inputs),
        source_hash=_source_hash(case, step.program.model),
    )
    with phase("running the model eagerly", "eager_error"), threads.own_share():
        step()
        if device == "cuda":
            torch.cuda.synchronize()
    return Outcome(status="pass", load=load)


def _source_hash(case: Case, model: object) -> str:
    """Over the model's file, the files that define its layers (torch's own aside) and its options."""
    parts = [type(module) for module in model.modules()] if isinstance(model, torch.nn.Module) else [model]
    names = {getattr(part, "__module__", None) or "" for part in parts} | {case.source.target}
    files = {getattr(sys.modules.get(name), "__file__", None) for name in names if name.partition(".")[0] != "torch"}
    if case.source.kind == "file":
        files.add(case.source.target)
    digest = hashlib.sha256(json.dumps(case.source.options, sort_keys=True).encode())
    for content in sorted(Path(file).read_bytes() for file in files if file and Path(file).is_file()):
        digest.update(content)
    return digest.hexdigest()[:16]

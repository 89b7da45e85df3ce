"""The short check of an incremental run: is everything still as it was when the case was last checked in full?"""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path

import torch

from compilewatch.contract.job import Job
from compilewatch.engine.checking.baseline import OutputSummary, summaries_agree, summarize_outputs
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.origins import module_files
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.stages.sources.provenance import INSTALLED_FOLDERS

_CHUNKS_PER_GRADIENT = 4  # a model has hundreds of gradients


@dataclass
class FirstStep:
    """What a timed process saw in its first step. It is kept with the case's compiler cache."""

    eager: OutputSummary
    compiled: OutputSummary
    code: str  # the fingerprint of the generated code

    def save(self, folder: Path, job: Job) -> None:
        """Save this, and the state of every Python file that checking and timing the case have imported."""
        imported = module_files(list(sys.modules))
        imported |= CheckSetup.load(folder).imported if CheckSetup.was_saved(folder) else {}
        generated = (f"{job.scratch}/", f"{job.toolchain}/")
        files = {file: _state_of(file) for file in imported.values() if not file.startswith(generated)}
        torch.save((vars(self), files), folder / "first-step.pt")

    def difference_from_saved(self, folder: Path) -> str | None:
        """Return what has changed since `save`, or None if nothing has."""
        fields, files = torch.load(folder / "first-step.pt", weights_only=True)
        saved = FirstStep(**fields)
        if changed := [file for file, state in files.items() if _state_of(file) != state]:
            return f"{changed[0]} has changed"
        if self.code != saved.code:
            return "its generated code has changed"
        if not summaries_agree(self.eager, saved.eager):
            return "its eager results have changed"
        return None if summaries_agree(self.compiled, saved.compiled) else "its compiled results have changed"


def summarize_step(workload: Workload, outputs: object) -> OutputSummary:
    """Summarize the outputs of the step that has just run, and the gradients and buffers that it left."""
    state = workload.state()
    left = {role: state[role] for role in ("gradient", "buffer") if role in state}
    return summarize_outputs(outputs) | summarize_outputs(left, "state", _CHUNKS_PER_GRADIENT)


def _state_of(file: str) -> str | None:
    """Hash a file's content. For the thousands of installed files, their size and time are enough."""
    try:
        if file.startswith(INSTALLED_FOLDERS):
            status = Path(file).stat()
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        return None

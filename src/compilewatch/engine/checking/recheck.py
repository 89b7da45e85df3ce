"""The short check of an incremental run: is everything still as it was when the case was last checked in full?"""

import ctypes
import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from compilewatch.contract.generated_code import fingerprint
from compilewatch.engine.checking.baseline import OutputSummary, summaries_agree, summarize_outputs
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.internals import dynamo, inductor
from compilewatch.engine.origins import Origin, module_files, origin_of_file
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.subjects.workloads.train_loop import TrainLoop
from compilewatch.engine.tensors import Inputs, named_leaves

_FILE = "short-check.pt"
_CHUNKS_PER_GRADIENT = 4  # a model has hundreds of gradients


@dataclass
class ShortCheck:
    """What a case is given, what the compiler makes of it, and what it computes. It is kept with the compiler's cache.

    It covers every call that the coverage and accuracy stages make, because a settings file can change only one.
    """

    inputs: list[str] = field(default_factory=list)  # hashes of the weights, and of each call's inputs
    graphs: list[str] = field(default_factory=list)  # Dynamo's graphs, graph breaks, skipped frames and recompiles
    code: list[str] = field(default_factory=list)  # the fingerprint of each graph's generated code
    eager: list[OutputSummary] = field(default_factory=list)  # of each call
    compiled: list[OutputSummary] = field(default_factory=list)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Note what is compiled in the block. `run` reuses the code of earlier calls, so put those in a block too."""
        with dynamo.record_events() as events, dynamo.captured_graphs() as graphs, inductor.generated_code() as sources:
            yield
        finder = SiteFinder([])
        self.graphs += graphs
        for each in (events.breaks, events.skipped_frames, events.recompiles):
            self.graphs.append(repr([(site.reason, site.file, site.line, site.count) for site in finder.sites(each)]))
        self.code = sorted({*self.code, *(fingerprint([source]) for source in sources)})

    def run(self, model: Model, compiler: Compiler) -> None:
        """Make the calls on a fresh model, eagerly and then compiled."""
        schedule = CheckSetup.load(compiler.folder).schedule
        self.eager = self._run_eagerly(model.new_workload(), schedule)
        with self.recording():
            self.compiled = list(_summarize_calls(model.new_workload(compiler), schedule))

    def save(self, folder: Path, generated: tuple[str, ...]) -> None:
        """Save this, and the state of every Python file that checking and timing the case have imported.

        `generated` has the folders of generated code, which is left out.
        """
        imported = module_files(list(sys.modules)) | CheckSetup.load(folder).imported
        files = {file: _state_of(file) for file in imported.values() if not file.startswith(generated)}
        torch.save((vars(self), files), folder / _FILE)

    def difference_from_saved(self, folder: Path) -> str | None:
        """Return what has changed since `save`, or None if nothing has."""
        if not (folder / _FILE).exists():
            return "its last short check did not finish"
        fields, files = torch.load(folder / _FILE, weights_only=True)
        saved = ShortCheck(**fields)
        if changed := [file for file, state in files.items() if _state_of(file) != state]:
            return f"{changed[0]} has changed"
        if self.inputs != saved.inputs:
            return "its weights or inputs have changed"
        if self.graphs != saved.graphs:
            return "its graphs or graph breaks have changed"
        if self.code != saved.code:
            return "its generated code has changed"
        if not _all_agree(self.eager, saved.eager):
            return "its eager results have changed"
        return None if _all_agree(self.compiled, saved.compiled) else "its compiled results have changed"

    def _run_eagerly(self, workload: Workload, schedule: list[InputChange]) -> list[OutputSummary]:
        instance, forward = workload.instance, workload.forward

        def noting_inputs(inputs: Inputs | None = None, **options: Any) -> Any:
            self.inputs.append(_hash_values(inputs or instance.inputs))
            return forward(inputs, **options)

        self.inputs.append(_hash_values(workload.state()))
        if instance.other_inputs:  # coverage traces them even where the accuracy check cannot use them
            seed_all(instance.settings.seed())
            self.inputs.append(_hash_values(instance.other_inputs()))
        with patch.object(workload, "forward", noting_inputs):
            return list(_summarize_calls(workload, schedule))


def _summarize_calls(workload: Workload, schedule: list[InputChange]) -> Iterator[OutputSummary]:
    instance = workload.instance
    for number, change in enumerate(schedule, 1):
        if instance.change_inputs(change):
            seed_all(instance.settings.seed(number))
            yield summarize_outputs(workload.step())
            # A loop has many steps, and each one's gradients show in the next one's loss.
            if number == len(schedule) or not isinstance(workload, TrainLoop):
                yield _summarize_state(workload)
    if isinstance(workload, TrainLoop):
        yield summarize_outputs(workload.evaluate(instance.inputs))
    may_lack_other = not (instance.settings.variant.ahead_of_time or {"other", "longer"}.intersection(schedule))
    if may_lack_other and instance.change_inputs("other"):
        yield summarize_outputs(workload.model_step())
        yield _summarize_state(workload)


def _summarize_state(workload: Workload) -> OutputSummary:
    """Summarize the gradients and buffers that the last step has left."""
    state = workload.state()
    left = {role: state[role] for role in ("gradient", "buffer") if role in state}
    return summarize_outputs(left, "state", _CHUNKS_PER_GRADIENT)


def _all_agree(actual: list[OutputSummary], saved: list[OutputSummary]) -> bool:
    return len(actual) == len(saved) and all(map(summaries_agree, actual, saved))


def _hash_values(values: object) -> str:
    """Hash every plain value in a nested structure, and every tensor's layout and elements."""
    digest = hashlib.sha256()
    for name, leaf in named_leaves(values, ""):
        if not isinstance(leaf, torch.Tensor):
            digest.update(repr((name, leaf)).encode())
            continue
        dense = to_dense_cpu(leaf).detach()
        strides = leaf.stride() if leaf.layout == torch.strided and not leaf.is_nested else None
        digest.update(repr((name, type(leaf), leaf.dtype, dense.shape, strides, leaf.requires_grad)).encode())
        elements = dense.contiguous()
        digest.update((ctypes.c_char * elements.nbytes).from_address(elements.data_ptr()))  # NumPy may be absent
    return digest.hexdigest()


def _state_of(file: str) -> str | None:
    """Hash a file's content. For the thousands of installed files, their size and time are enough."""
    try:
        if origin_of_file(file) is not Origin.USER:
            status = Path(file).stat()
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        return None

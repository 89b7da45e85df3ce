"""Run the accuracy check on a small program in this process, which is much faster than a whole run."""

from functools import partial

import torch
from measuring import write_models

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import WORKLOADS
from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.devices import get_device
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.seeds import restoring_generators
from compilewatch.engine.subjects.function import one_call
from compilewatch.engine.subjects.subject import Subject
from compilewatch.stages.shared.outcomes import to_outcome
from compilewatch.stages.sources import model_of

CPU = get_device("cpu")


def case_of(folder, source, mode="inference", backend="eager", dtype="native", **settings):
    """`settings` replace the defaults of the mode's table in the config."""
    [path] = write_models(folder, {"model": source})
    file, variant = Source(kind="file", target=path), VariantSettings(backend=backend)
    table = WORKLOADS[mode].config_table
    workload = getattr(Config(), table).model_dump() | settings if table else {}
    return Case(model="model", spec=path, source=file, mode=mode, dtype=dtype, compiler=variant, workload=workload)


def check_source(folder, source, mode="inference", backend="eager", dtype="native", **settings):
    """Return the outcome for a model file with this source."""
    return check_case(folder, case_of(folder, source, mode, backend, dtype, **settings))


def check_case(folder, case):
    torch.compiler.reset()
    model = model_of(case, "cpu")
    return to_outcome(check_workload(model, model.compiler(folder)))


def check_function(eager, compiled, inputs, device):
    """Apply the rule to two functions, as if the second were the first one compiled."""
    calls = partial(one_call, eager, inputs)
    subject = Subject(calls, partial(calls, torch.float64), partial(one_call, compiled, inputs), device)
    try:
        with restoring_generators():
            return AccuracyChecker(subject).check()
    except Aborted as failure:
        return Verdict.of_failure(failure)

"""Run the accuracy check on a small program in this process, which is much faster than a whole run."""

import torch
from measuring import write_models

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import WORKLOADS
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.devices import get_device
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

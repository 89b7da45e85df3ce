"""The load stage: download and build each model, and run one step of it eagerly."""

import hashlib
import json
import sys
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Load, Outcome
from compilewatch.contract.names import OPERATOR_PREFIX
from compilewatch.contract.patterns import filter_cases, override_for
from compilewatch.contract.stages import ACCURACY
from compilewatch.engine.internals.operator_samples import dtype_for, operator_infos
from compilewatch.engine.internals.tensor_kinds import dtype_name
from compilewatch.engine.origins import defining_modules, module_files
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import phase
from compilewatch.engine.tensors import batch_size_of, tensors_in
from compilewatch.stages.sources import model_of, skip_reason
from compilewatch.stages.sources.provenance import project_modules

COMPILES = False


def run_case(case: Case, job: Job) -> Outcome:
    """Run the model once, and record its size, its inputs' shapes and a hash of its source."""
    model, imported_before = model_of(case, job.device), set(sys.modules)
    if reason := skip_reason(case.compiler, model.device):
        return Outcome(status="skipped", detail=reason)
    if case.source.emits_cases:
        return _list_operators(case, job)
    workload = model.new_workload()
    instance = workload.instance
    parameters = sum(parameter.numel() for parameter in workload.state()["parameter"].values())
    inputs = [each for each in tensors_in(instance.inputs) if not each.is_nested]
    shapes = [f"{dtype_name(each.dtype)}{list(each.shape)}" for each in inputs]
    batch_size = batch_size_of(instance.inputs)
    with phase("running the model eagerly", "eager_error"), threads.fair_share():
        workload.step()
        model.device.synchronize()
    imported = project_modules(module_files(sys.modules.keys() - imported_before), case, job)
    digest = source_hash(case, instance.model, set(imported))
    load = Load(parameters=parameters, input_shapes=", ".join(shapes), batch_size=batch_size, source_hash=digest)
    return Outcome(status="pass", load=load)


def _list_operators(suite: Case, job: Job) -> Outcome:
    """Emit a case for each operator that this torch has for the dtype and the device."""
    with phase("importing torch's samples of its operators", "inconclusive"):
        infos = operator_infos()
    cases, wanted = [], suite.dtype if "dtype" in suite.source.options else None
    for name, info in infos.items():
        if info.has_nondeterministic_output or not dtype_for(info, wanted, job.device):
            continue
        spec, source = OPERATOR_PREFIX + name, suite.source.model_copy(update={"kind": "operator", "target": name})
        override = override_for(spec, job.config)
        settings = {"timeout": override.timeout or suite.timeout, "skip": override.skip}
        cases.append(suite.model_copy(update={"model": spec, "spec": spec, "source": source, **settings}))
    if not (cases := filter_cases(cases, job.config)):
        return Outcome(status="inconclusive", detail="the config's `include` and `exclude` leave no operator")
    emits = [Emitted(stages=[ACCURACY], case=case) for case in cases]
    return Outcome(status="pass", detail=f"{len(cases)} to check", emits=emits)


def source_hash(case: Case, model: object, imported_modules: set[str]) -> str:
    """Hash the model's options, its file, the project's modules that it imported, and its layers' files but torch's."""
    names = defining_modules(model) | {case.source.target, *imported_modules}
    files = {getattr(sys.modules.get(name), "__file__", None) for name in names if name.partition(".")[0] != "torch"}
    if case.source.kind == "file":
        files.add(case.source.target)
    digest = hashlib.sha256(json.dumps(case.source.options, sort_keys=True).encode())
    for content in sorted(Path(file).read_bytes() for file in files if file and Path(file).is_file()):
        digest.update(content)
    return digest.hexdigest()[:16]

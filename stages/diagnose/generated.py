"""Diagnose a generated program. Its campaign has reduced it already, and has found a culprit that may still hold."""

from dataclasses import replace

from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import Diagnosis, Failure
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.fuzzing.faults import Fault, check_once, script_output, with_culprit
from compilewatch.engine.scripts.interpreted_script import for_report
from compilewatch.engine.search.change import Change
from compilewatch.engine.search.trials import Search, Trials
from compilewatch.stages.sources import model_of


def diagnose_generated(case: Case, job: Job, failure: Failure, trials: Trials) -> Search[Outcome]:
    fault, model = Fault.from_fields(case.source.options), model_of(case, job.device)
    verdict = yield from check_once(fault.program, model, trials)
    if verdict.status != failure.status:
        detail = f"the fault is flaky: the same check ended with {verdict.status} when it was repeated"
        return Outcome(status="inconclusive", detail=detail, diagnosis=Diagnosis(failure=failure.status, is_flaky=True))
    path = job.artifacts / f"{case.id}-minimal.py"
    output = yield from script_output(fault.program, model, verdict, path, trials)
    fault = yield from with_culprit(replace(fault, layer=failure.blame or fault.layer), verdict, model, trials)
    is_backward = verdict.raised_in_backward or (verdict.tensor or "").endswith(".grad")
    diagnosis = Diagnosis(
        failure=failure.status,
        operator=fault.subject,
        direction="backward" if is_backward else "forward",
        culprit=fault.cause,
        workaround=Change(fault.culprit).to_paste({}) if fault.culprit else None,
        workaround_kind=Change(fault.culprit).kind if fault.culprit else None,
        trials=trials.count,
    )
    if output is None:
        detail = "there is no minimal script, because the fault did not show in a plain comparison"
        return Outcome(status="inconclusive", detail=detail, diagnosis=diagnosis)
    script = {
        "minimal": job.stored_path(path),
        "minimal_ops": len(fault.program.statements),
        "minimal_text": for_report(path.read_text(encoding="utf-8")),
        "minimal_output": output,
        "needs_values": False,
    }
    return Outcome(status="pass", diagnosis=diagnosis.model_copy(update=script))

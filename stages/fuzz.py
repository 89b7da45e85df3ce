"""The fuzz stage: check generated programs for some minutes, and send each new fault on to the accuracy stage."""

import os
import random
import time

from compilewatch.contract.case import Case, Source
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.fuzzing import CampaignResult
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.names import FAULT_PREFIX
from compilewatch.contract.stages import ACCURACY
from compilewatch.engine.fuzzing.campaign import Campaign
from compilewatch.engine.fuzzing.faults import Fault
from compilewatch.stages.isolation.placement import parallel_cases
from compilewatch.stages.isolation.protocol import CaseCoroutine, SideBySide, case_folder
from compilewatch.stages.shared.interim import report_interim
from compilewatch.stages.sources import model_of, skip_reason


def run_case(case: Case, job: Job) -> CaseCoroutine:
    model, settings, cpu_before = model_of(case, job.device), job.config.fuzz, _cpu_seconds()
    if reason := skip_reason(case.compiler, model.device):
        return Outcome(status="skipped", detail=reason)
    seed = random.SystemRandom().randrange(10**6) if settings.seed is None else settings.seed

    def report(fault: Fault) -> None:
        detail = f"{fault.status} in {fault.subject} ({fault.cause}), after {campaign.programs} programs"
        report_interim(job, case, detail, _outcome(campaign, case, _cpu_seconds() - cpu_before))

    known = [Fault.from_fields(each) for each in case.source.options["known"]]  # type: ignore[arg-type,union-attr]
    campaign = Campaign(model, seed, time.monotonic() + 60 * settings.minutes, known, report)
    folder = case_folder(case.id, job)
    yield SideBySide([campaign.hunt(folder / f"hunt-{number}") for number in range(parallel_cases(job))])
    return _outcome(campaign, case, _cpu_seconds() - cpu_before)


def _outcome(campaign: Campaign, case: Case, cpu_s: float) -> Outcome:
    """A campaign passes if it could search. Its faults are cases of their own, which fail."""
    counts = {"programs": campaign.programs, "failures": campaign.failures, "faults": len(campaign.found)}
    detail = f"seed {campaign.seed}: " + ", ".join(f"{name} {count}" for name, count in counts.items())
    if campaign.unconfirmed:
        detail += f"; {campaign.unconfirmed} of the failures could not be confirmed, and may be further faults"
    if not campaign.programs:
        detail = f"no program could be checked: {campaign.problem or 'the time ran out, so raise fuzz.minutes'}"
    return Outcome(
        status="pass" if campaign.programs else "inconclusive",
        detail=detail,
        campaign=CampaignResult(seed=campaign.seed, cpu_s=cpu_s, **counts),
        emits=[Emitted(stages=[ACCURACY], case=_case_of(fault, case)) for fault in campaign.found],
    )


def _case_of(fault: Fault, campaign: Case) -> Case:
    name = FAULT_PREFIX + fault.name
    source = Source(kind="generated", target=fault.name, options=fault.fields() | {"subject": fault.subject})
    return campaign.model_copy(update={"model": name, "spec": name, "source": source})


def _cpu_seconds() -> float:
    """Of this process, and of the children that have ended."""
    return sum(os.times()[:4])

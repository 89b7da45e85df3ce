"""Tell the host what a long case is doing, before it has a result."""

import contextlib

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.records import Interim


def report_interim(job: Job, case: Case, detail: str, so_far: Outcome | None = None) -> None:
    """The host prints `detail`. If the user stops the run, it stores the latest `so_far` as the case's result."""
    with contextlib.suppress(OSError), job.interim_output.open("a", encoding="utf-8") as file:
        file.write(Interim(case_id=case.id, detail=detail, so_far=so_far).model_dump_json() + "\n")

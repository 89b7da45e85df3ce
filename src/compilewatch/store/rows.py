"""Turn journal records into rows of the `raw` tables. A key for which a table has no column is ignored."""

from collections.abc import Iterator
from functools import cache

from pydantic import BaseModel

from compilewatch.contract.case import Case, Source
from compilewatch.contract.records import (
    ImportedCases,
    ImportStarted,
    RegressionAccepted,
    Result,
    RunChanged,
    RunStarted,
)
from compilewatch.contract.stages import STAGES
from compilewatch.store.journal import Record
from compilewatch.store.select import Row


def rows_of(run_id: str, record: Record, offset: int) -> Iterator[tuple[str, Row]]:
    """Yield a record's rows, each with the name of its table. `offset` orders the records of a run."""
    match record:
        case RunStarted():
            yield from _plan_rows(record)
        case RunChanged():
            yield "run_states", {"run_id": run_id, "position": offset, **record.model_dump(mode="json")}
        case Result():
            yield from _result_rows(run_id, record)
        case ImportStarted():
            started = record.model_dump(mode="json")
            yield "runs", {**started, "runner": "import", "config": {"regressions": started["regressions"]}}
            yield "run_states", {"run_id": run_id, "position": offset, "state": "completed"}
        case ImportedCases():
            for case in record.cases:
                case_id = _case_id(case.model, case.mode, case.dtype, case.variant)
                yield "imported", {"run_id": run_id, "case_id": case_id, **vars(case)}
        case RegressionAccepted():
            yield "accepted", {"position": offset, **record.model_dump(mode="json")}
        case _:  # an experiment's record goes to the table that has its name
            yield record.record, {"run_id": run_id, "position": offset, **record.model_dump(mode="json")}


@cache
def _case_id(model: str, mode: str, dtype: str, variant: str) -> str:
    """Return the id that a measured case with these names has, so that the two can be compared."""
    names = {"model": model, "mode": mode, "dtype": dtype, "variant": variant}
    return Case.model_validate({**names, "spec": model, "source": Source(kind="file", target=model)}).id


def _plan_rows(started: RunStarted) -> Iterator[tuple[str, Row]]:
    plan, run = started.plan, {"run_id": started.run_id}
    row = {
        **started.model_dump(mode="json", include={"run_id", "started_at", "ordered_at", "runner"}),
        **plan.model_dump(mode="json", include={"device", "config", "hardware"}),
        **(started.role.model_dump() if started.role else {}),
        "track": plan.config.track,
        "revision": plan.checkout and plan.checkout.revision,
    }
    yield "runs", row
    for case_id, case in plan.cases.items():
        yield "cases", {**run, "case_id": case_id, **case.model_dump(mode="json")}
    for stage, case_ids in plan.stages.items():
        for case_id in case_ids:
            yield "planned", {**run, "stage": stage, "case_id": case_id}


def _result_rows(run_id: str, result: Result) -> Iterator[tuple[str, Row]]:
    key = {"run_id": run_id, "stage": result.stage, "case_id": result.case_id}
    outcome = result.outcome
    yield "results", key | result.model_dump(exclude={"outcome"}) | outcome.model_dump(include={"status", "detail"})
    for table, measured in outcome:
        if isinstance(measured, BaseModel):
            yield table, {**key, **measured.model_dump(exclude={"processes"})}
    for emitted in outcome.emits:
        if case := emitted.case:
            yield "cases", {"run_id": run_id, "case_id": case.id, **case.model_dump(mode="json")}
            if case.source.kind == "generated":
                fault = {"subject": case.source.options["subject"], "definition": case.model_dump_json()}
                yield "faults", {"run_id": run_id, "case_id": case.id, **fault}
            for stage in (stage for stage in emitted.stages if not STAGES[stage].follows_failure):
                yield "planned", {"run_id": run_id, "stage": stage, "case_id": case.id}
    for number, samples in enumerate(outcome.performance.processes if outcome.performance else [], 1):
        yield "samples", {**key, "process": number, **samples.model_dump()}

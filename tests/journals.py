"""Write made-up runs into a home, to give the views rows."""

from datetime import UTC, datetime, timedelta

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.measurements import Environment, Performance, Samples
from compilewatch.contract.plan import ENVIRONMENT, Plan
from compilewatch.contract.records import Outcome, Result, RunChanged, RunStarted
from compilewatch.store import journal
from compilewatch.store.database import reading
from compilewatch.store.publish import publish


def case(model, **settings):
    return Case(model=model, spec=f"{model}.py", source=Source(kind="file", target=f"{model}.py"), **settings)


def environment(**changes):
    usual = dict.fromkeys(["torch_git", "cuda", "driver", "triton", "compiler", "gpu"])
    usual |= {"torch_version": "2.13.0", "python": "3.11", "cpu": "Xeon", "cores": 2, "threads": 2}
    return Environment(**{**usual, "affinity": "0-1", "allocator": "glibc", "packages": {}, **changes})


def timed(*processes):
    """A passed performance outcome, from one (eager_ms, compiled_ms) pair of lists a process."""
    samples = [
        each if isinstance(each, Samples) else Samples(eager_ms=each[0], compiled_ms=each[1]) for each in processes
    ]
    return Outcome(status="pass", performance=Performance(processes=samples))


def write_run(home, night, outcomes, config=None, **environment_changes):
    """`outcomes` lists (stage, case, outcome). An outcome of None is planned and has no result."""
    run_id, at = f"night-{night:04}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=night)
    stages = {"environment": [ENVIRONMENT]}
    for stage, each, _ in outcomes:
        stages.setdefault(stage, []).append(each.id)
    cases = {each.id: each for _, each, _ in outcomes}
    plan = Plan(config=config or Config(), device="cpu", cases=cases, stages=stages)
    machine = Outcome(status="pass", environment=environment(**environment_changes))
    journal.append(
        home.journal(run_id),
        RunStarted(run_id=run_id, started_at=at, runner="local", plan=plan),
        Result(stage="environment", case_id=ENVIRONMENT, outcome=machine),
        *(Result(stage=stage, case_id=each.id, outcome=outcome) for stage, each, outcome in outcomes if outcome),
        RunChanged(changed_at=at + timedelta(hours=1), state="completed"),
    )
    return run_id


def select(home, sql):
    publish(home)
    with reading(home) as database:
        return database.execute(sql).fetchall()

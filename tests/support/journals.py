"""Write made-up runs into a home, to give the views rows."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from compilewatch.cli import main
from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.diagnosis import Diagnosis, WorkaroundCheck
from compilewatch.contract.measurements import (
    Accuracy,
    Compilation,
    Coverage,
    DynamoEvent,
    Environment,
    Load,
    Outcome,
    Performance,
    Samples,
)
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Result, RunChanged, RunStarted
from compilewatch.contract.stages import DIAGNOSE, ENVIRONMENT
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


def steady(eager_ms, compiled_ms, **settings):
    """A passed performance outcome whose three processes agree."""
    return timed(*[Samples(eager_ms=[eager_ms] * 3, compiled_ms=[compiled_ms] * 3, **settings)] * 3)


def loaded(shapes="float32[8, 4]", source="source"):
    return Outcome(status="pass", load=Load(parameters=10, input_shapes=shapes, batch_size=8, source_hash=source))


def covered(breaks=0, recompiles=0, captured_ops=10, **changes):
    def sites(count, reason):
        return [DynamoEvent(reason=reason, file="m.py", line=7, count=count)] if count else []

    counts = dict.fromkeys(["graphs", "graph_calls", "calls_captured", "unique_graphs"], 1)
    counts |= {"autograd_captures": 0, "autograd_compiles": 0, "total_ops": 10, "captured_us": 3, "total_us": 4}
    lists = {"breaks": sites(breaks, "item"), "recompiles": sites(recompiles, "size"), "skipped_frames": []}
    return Outcome(status="pass", coverage=Coverage(**{**counts, **lists, "captured_ops": captured_ops, **changes}))


def checked(status="pass", error=1e-7, code="code", seconds=20.0, detail=None, **compilation):
    cold = Compilation(cache="cold", seconds=seconds, fingerprint=code, **compilation)
    return Outcome(status=status, detail=detail, accuracy=Accuracy(error=error, eager_error=1e-7), compilation=cold)


def diagnosed(status="pass", detail=None, **changes):
    found = {"failure": "mismatch", "file": "/project/net.py", "line": 12, "source": "y = secret(x).erf()"}
    found |= {"operator": "aten.erf", "direction": "forward", "culprit": "lowering aten.erf", "is_confirmed": True}
    found |= {"minimal": "artifacts/minimal.py", "minimal_ops": 1, "minimal_text": "import torch\nassert False\n"}
    found |= {"workaround": "# At the top of net.py:\nuse_eager('erf')", "workaround_kind": "operator"}
    return Outcome(status=status, detail=detail, diagnosis=Diagnosis(**found | changes))


def rechecked(diagnosed_run, is_needed):
    return Outcome(status="pass", workaround_check=WorkaroundCheck(diagnosed_run=diagnosed_run, is_needed=is_needed))


def failed_and_diagnosed(each, **changes):
    return [("accuracy", each, checked("mismatch")), (DIAGNOSE, each, diagnosed(**changes))]


def blocked(stage, each, by):
    return Result(stage=stage, case_id=each.id, outcome=Outcome(status="skipped"), blocked_by=by)


def write_run(
    home,
    night,
    outcomes,
    config=None,
    state="completed",
    role=None,
    hardware=None,
    checkout=None,
    **environment_changes,
):
    """`outcomes` lists (stage, case, outcome or Result). An outcome of None is planned and has no result."""
    run_id, at = f"night-{night:04}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=night)
    stages = {"environment": [ENVIRONMENT]}
    for stage, each, _ in outcomes:
        stages.setdefault(stage, []).extend([] if stage == DIAGNOSE else [each.id])
    cases = {each.id: each for _, each, _ in outcomes}
    plan = Plan(
        config=config or Config(), device="cpu", cases=cases, stages=stages, hardware=hardware, checkout=checkout
    )
    machine = Outcome(status="pass", environment=environment(**environment_changes))
    journal.append(
        home.journal(run_id),
        RunStarted(run_id=run_id, started_at=at, runner="local", plan=plan, role=role),
        Result(stage="environment", case_id=ENVIRONMENT, outcome=machine),
        *(
            outcome if isinstance(outcome, Result) else Result(stage=stage, case_id=each.id, outcome=outcome)
            for stage, each, outcome in outcomes
            if outcome
        ),
        RunChanged(changed_at=at + timedelta(hours=1), state=state),
    )
    return run_id


def select(home, sql):
    publish(home)
    with reading(home) as database:
        return database.execute(sql).fetchall()


def read(home, sql, *parameters):
    """Like `select`, of a home that has been published."""
    with reading(home) as database:
        return database.execute(sql, parameters).fetchall()


def episode_ids(home):
    """The ids of each episode, by its series and first changed run."""
    sql = "select series_id, after_run, episode, finding from staging.episodes"
    return {(series, run): ids for series, run, *ids in read(home, sql)}


def assert_same_verdicts(home, whole, first_ids, views):
    """`home` got in parts what `whole` got at once. `first_ids` are all the `episode_ids` that it had on the way.

    The two agree in everything. The one exception is forced: a published id stays when an earlier bad run arrives.
    """
    ids, usual_ids = episode_ids(home), episode_ids(whole)
    assert ids.keys() == usual_ids.keys()
    outdated = [(series, each) for (series, run), each in first_ids.items() if (series, run) not in ids]
    moved = {key: each for key, each in ids.items() if each != usual_ids[key]}
    assert all((series, each) in outdated for (series, _), each in moved.items()) and len(moved) < len(ids) / 2
    usual = {kept: new for key, each in moved.items() for kept, new in zip(each, usual_ids[key], strict=True)}
    for view in views:
        sql = f"from {view} order by run_id, model, metric"
        rows = [
            tuple(usual.get(cell, cell) if isinstance(cell, str) else cell for cell in row) for row in read(home, sql)
        ]
        assert rows == read(whole, sql) != []


def command(home, *words):
    """Run the command line in this process. Returns its exit status, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    argv = ["compilewatch", *map(str, words), "--home", str(home.path)]
    with (
        patch.object(sys, "argv", argv),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return ended.value.code, out.getvalue(), err.getvalue()

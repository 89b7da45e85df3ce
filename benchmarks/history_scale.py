"""How fast is a database with three years of 10,000 series?

    python benchmarks/history_scale.py [--folder PATH]

110 nights are written as journals and published as usual. Every table is then repeated ten times back in time,
verdicts included, which gives the size of three years in minutes. The timed commands are whole processes.
A folder that is given is kept, and a second call uses its database again.
"""

import argparse
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from compilewatch.contract import measurements as measured
from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Result, RunChanged, RunStarted
from compilewatch.contract.stages import ENVIRONMENT
from compilewatch.store import journal, schema
from compilewatch.store.database import reading
from compilewatch.store.publish import connect, publish

MODELS, NIGHTS, REPEATS = 667, 110, 10  # a model has 15 series
STAGES = ("load", "coverage", "accuracy", "performance")
NIGHT_COLUMNS = ("night", "ended", "last_before", "first_after", "level_from")
LATEST = "from regressions where run_id = (select arg_max(run_id, started_at) from runs)"


def make_cases(count: int) -> list[Case]:
    return [Case(model=f"m{n}", spec=f"m{n}.py", source=Source(kind="file", target=f"m{n}.py")) for n in range(count)]


CASES = make_cases(MODELS)


def write_night(home: Home, night: int) -> None:
    run_id, at = f"night-{night:04}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=night)
    cases = {case.id: case for case in CASES}
    stages = {"environment": [ENVIRONMENT], **{stage: list(cases) for stage in STAGES}}
    plan = Plan.model_validate({"config": Config(), "device": "cpu", "cases": cases, "stages": stages})
    environment = measured.Environment.model_validate(
        dict.fromkeys(["torch_git", "cuda", "driver", "triton", "compiler", "gpu"])
        | {"torch_version": f"2.16.0.dev{night}", "python": "3.11", "cpu": "Xeon", "cores": 2, "threads": 2}
        | {"affinity": "0,1", "allocator": "glibc", "packages": {f"p{n}": f"1.{(night + n) // 40}" for n in range(150)}}
    )
    journal.append(
        home.journal(run_id),
        RunStarted(run_id=run_id, started_at=at, runner="local", plan=plan),
        Result(stage="environment", case_id=ENVIRONMENT, outcome=Outcome(status="pass", environment=environment)),
        *(result for number, case_id in enumerate(cases) for result in results(case_id, number, night)),
        RunChanged(changed_at=at + timedelta(hours=5), state="completed"),
    )


def results(case_id: str, number: int, night: int) -> list[Result]:
    """Each model has its own noise, and takes a step of 10% every 200 nights."""
    rng, sigma = random.Random(f"{number} {night}"), 0.005 + number % 10 * 0.004
    steps = (night + number * 7) // 200

    def noisy(value: float) -> float:
        return value * math.exp(rng.gauss(0, sigma))

    def compilation(cache: str, seconds: float) -> dict[str, object]:
        phases = {phase: noisy(seconds / 4) for phase in ("dynamo_s", "aot_autograd_s", "inductor_s", "native_s")}
        return {"cache": cache, "seconds": noisy(seconds), "fingerprint": f"{case_id[:12]}{steps:04}", **phases}

    eager, compiled = noisy(20), noisy(10 * 1.1**steps)
    samples = [
        {"eager_ms": [noisy(eager) for _ in range(12)], "compiled_ms": [noisy(compiled) for _ in range(12)]}
        for _ in range(3)
    ]
    counts = ("graphs", "graph_calls", "calls_captured", "unique_graphs", "autograd_captures", "autograd_compiles")
    coverage = {
        **dict.fromkeys(counts, 2),
        "captured_ops": 90,
        "total_ops": 100,
        "recompiles": [],
        "skipped_frames": [],
    }
    coverage |= {"captured_us": noisy(900), "total_us": noisy(1200)}
    coverage |= {"breaks": [{"reason": "Tensor.item", "file": f"m{number}.py", "line": 10}] * (number % 3)}
    outcomes: list[dict[str, object]] = [
        {"load": {"parameters": 10**6, "input_shapes": "float32[8, 3, 224]", "batch_size": 8, "source_hash": case_id}},
        {"coverage": coverage},
        {"accuracy": {"error": noisy(1e-6), "eager_error": noisy(1e-6)}, "compilation": compilation("cold", 30)},
        {
            "performance": {"processes": samples, "eager_peak_mb": 100, "compiled_peak_mb": 90},
            "compilation": compilation("warm", 3),
        },
    ]
    return [
        Result.model_validate(
            {"stage": stage, "case_id": case_id, "outcome": {"status": "pass", **outcome}, "seconds": noisy(5)}
        )
        for stage, outcome in zip(STAGES, outcomes, strict=True)
    ]


def build(home: Home) -> None:
    for night in range(NIGHTS):
        write_night(home, night)
    start = time.perf_counter()
    publish(home)
    print(f"a rebuild from the journal takes {(time.perf_counter() - start) / NIGHTS:.2f} s a run", flush=True)
    long = home.path / "long.duckdb"
    with connect(long) as database:
        schema.upgrade(database)
        database.execute("attach '" + str(home.database).replace("'", "''") + "' as short (read_only)")
        tables = database.execute(
            "select schema_name || '.' || table_name, list(column_name) from duckdb_columns() "
            "semi join duckdb_tables() using (table_oid) "
            "where database_name = 'short' and schema_name != 'registry' "
            "and table_name != 'schema_state' group by all"
        ).fetchall()
        for table, columns in tables:
            once = table in ("raw.published", "raw.samples", "staging.series")
            for repeat in [REPEATS - 1] if once else range(REPEATS):
                moved = {name: f"{name} + {repeat * NIGHTS}" for name in NIGHT_COLUMNS}
                if back := REPEATS - 1 - repeat:
                    moved |= {
                        "run_id": f"'{repeat}-' || run_id",
                        "started_at": f"started_at - to_days({back * NIGHTS})",
                        "ordered_at": f"ordered_at - to_days({back * NIGHTS})",
                    }
                select = ", ".join(moved.get(name, f'"{name}"') + f' as "{name}"' for name in columns)
                database.execute(f"insert into {table} by name select {select} from short.{table}")
    long.replace(home.database)


def timed(*words: object) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes of `python -c WORDS`."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(home: Home) -> None:
    if not home.database.exists():
        # In a process of its own, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, "--build", "--folder", home.path], check=True)
    command = "from compilewatch.cli import main; main()"
    publishing = (
        "import sys, pathlib; from compilewatch.contract.home import Home; "
        "from compilewatch.store.publish import publish; publish(Home(pathlib.Path(sys.argv[1])))"
    )
    figures: dict[str, list[tuple[float, float, float]]] = {"publish one run": [], "its regressions": [], "report": []}
    for _ in range(3):
        write_night(home, len(list(home.journals.glob("*.jsonl"))))
        figures["publish one run"].append(timed(publishing, home.path))
        figures["its regressions"].append(timed(command, "query", LATEST, "--home", home.path))
        figures["report"].append(timed(command, "report", "--home", home.path))
    with reading(home) as database:
        sizes = "select count(*), count(distinct series_id), count(distinct night) from staging.points"
        [(points, series, runs)] = database.execute(sizes).fetchall()
        raised = len(database.execute(LATEST).fetchall())
    megabytes = home.database.stat().st_size / 1e6
    print(f"{points:,} points, {series:,} series, {runs:,} runs, {megabytes:.0f} MB; {raised} raised by the latest run")
    print(f"medians of 3, on {len(os.sched_getaffinity(0))} cores with a load of {os.getloadavg()[0]:.1f}")
    for name, readings in figures.items():
        wall, processor, _ = map(statistics.median, zip(*readings, strict=True))
        print(f"{name:16} {wall:5.2f} s  ({processor:.2f} s of processor)  {max(each[2] for each in readings):5.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--build", action="store_true", help="only build the database")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (build if arguments.build else measure)(Home((arguments.folder or Path(scratch)).absolute()))

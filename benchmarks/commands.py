"""How long does each command take, beside its floor: the same work in plain torch or plain DuckDB?

    python benchmarks/commands.py [--size small|large] [--runner local|docker] [--only GROUP...] [--write]

Each figure is one whole process, with warm caches. --write puts the table into docs/figures.md.
"""

import argparse
import contextlib
import json
import math
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import httpx
from product import COMMAND, Project

HERE = Path(__file__).absolute().parent
PAGE = HERE.parent / "docs" / "figures.md"
HISTORIES = {"small": (30, 365), "large": (30, 3650)}  # models and nights, with three metrics each
MODEL = "example_model.py"
PROGRAM = """
import torch
from example_model import build
net, args = build()
compiled, optimizer = torch.compile(net), torch.optim.SGD(net.parameters(), lr=1e-3)
for _ in range({steps}):
    compiled(*args).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
"""
CHECK = """
import torch, compilewatch
from example_model import build
net, args = build()
with torch.no_grad():
    compilewatch.check(net.eval(), args)
"""
# The model with something appended to its forward pass.
WRAPPED = """
import pathlib, torch, example_model
{top}
class Wrapped(torch.nn.Sequential):
    def forward(self, x):
        {body}
def build():
    net, args = example_model.build()
    return Wrapped(net), args
"""
WRONG = WRAPPED.format(
    top="from torch._inductor import lowering\n"
    "lowering.lowerings[torch.ops.aten.atan.default] = lowering.lowerings[torch.ops.aten.tanh.default]",
    body="return self[0](x).atan()",
)
SLOWER = WRAPPED.format(
    top="CALLS = 3 if pathlib.Path(__file__).with_name('slow').exists() else 2",
    body="return sum(self[0](x + each) for each in range(CALLS))",
)


@dataclass
class Cost:
    wall: float = 0
    cpu: float | None = None
    megabytes: float | None = None


class Benchmark:
    def __init__(self, size: str, runner: str, base_image: str | None) -> None:
        self.size, self.project, self.rows = size, Project(), list[str]()
        self.folder = self.project.folder
        self.variables = {**os.environ, "COMPILEWATCH_HOME": str(self.folder / "home")}
        (self.folder / "tmp").mkdir()
        self._floors: dict[tuple[object, ...], float] = {}
        self.time("init", "init", floor=self.floor("nothing"))
        if size == "large":
            shutil.copy(HERE / "speed" / "encoder.py", self.folder / MODEL)
        self.config = f'models = ["{MODEL}"]\nrunner = "{runner}"\ndevice = "cpu"\n'
        self.config += f"base_image = {json.dumps(base_image)}\n" if base_image else ""
        (self.folder / "compilewatch.toml").write_text(self.config)

    def cost(self, *command: object, **variables: str) -> Cost:
        """Run a process. CPU time includes its children, but not containers. Memory is that of the largest process."""
        with (self.folder / "log").open("w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, env=self.variables | variables, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def plain(self, *words: object) -> Cost:
        return self.cost(sys.executable, HERE / "speed" / "plain.py", *words, TMPDIR=str(self.folder / "tmp"))

    def floor(self, *words: object) -> float:
        if words not in self._floors:
            self._floors[words] = self.plain(*words).wall
        return self._floors[words]

    def time(self, title: str, *words: object, floor: float) -> None:
        self.add(f"`{title}`" if title == words[0] else title, self.cost(COMMAND, *words), floor)

    def add(self, title: str, cost: Cost, floor: float) -> None:
        used = f"{cost.cpu:.1f} | {cost.megabytes:.0f}" if cost.cpu else " | "
        self.rows.append(f"| {title} | {cost.wall:.1f} | {floor:.2f} | {cost.wall / floor:.1f} | {used} |")
        print(self.rows[-1], flush=True)

    def value(self, sql: str) -> object:
        [row] = self.project.query(sql)
        return next(iter(row.values()))

    @contextlib.contextmanager
    def background(self, ready: str, *words: object, **variables: str) -> Iterator[Cost]:
        """Keep a command running for the block, and yield the time until it printed `ready`."""
        with (log := self.folder / f"{words[0]}.log").open("w") as file:
            start = time.perf_counter()
            process = subprocess.Popen(
                [COMMAND, *map(str, words)], cwd=self.folder, env=self.variables | variables, stdout=file, stderr=file
            )
        try:
            while ready not in log.read_text():
                if process.poll() is not None:
                    sys.exit(f"{words} failed:\n{log.read_text()[-3000:]}")
                time.sleep(0.05)
            yield Cost(time.perf_counter() - start)
        finally:
            process.terminate()
            process.wait()


def write_history(path: Path, models: int, nights: int) -> None:
    """Each model has its own noise, and takes a step of 10% about every 200 nights, mostly for the worse."""
    rng = random.Random(0)
    levels = [1.0] * models
    with path.open("w") as file:
        file.write("date,model,metric,value\n")
        for night in range(nights):
            for model in range(models):
                levels[model] *= rng.choice([1.1, 1.1, 0.9]) if rng.random() < 1 / 200 else 1
                values = {"compiled_ms": 10 * levels[model], "speedup": 2 / levels[model], "cold_compile_s": 30}
                for metric, usual in values.items():
                    value = usual * math.exp(rng.gauss(0, 0.005 + model % 10 * 0.003))
                    file.write(f"{date(2026, 1, 1) - timedelta(nights - night)},m{model},{metric},{value:.4f}\n")


def history(each: Benchmark) -> None:
    models, nights = HISTORIES[each.size]
    write_history(each.folder / "history.csv", models, nights)
    home = ("--home", each.folder / "imported")
    stored = each.floor("load", "history.csv")
    each.time(
        f"`import` of {models} models, {nights} nights and 3 metrics", "import", "history.csv", *home, floor=stored
    )
    (each.folder / "imported" / "results.duckdb").unlink()
    each.time("The `query` that rebuilds that home", "query", "select count(*) from runs", *home, floor=stored)
    read = each.floor("sql", "from history where value > baseline + 6 * noise")
    each.time("query", "query", "from regressions", *home, floor=read)
    each.time("report", "report", *home, floor=read)
    each.time("`report --format html`", "report", "--format=html", *home, floor=each.floor("sql", "from history"))
    written = each.floor("sql", "copy history to 'plain.parquet'")
    each.time("`export --format parquet`", "export", "--format=parquet", *home, floor=written)
    sql = "select min(episode) as episode, max(run_id) as run from regressions where state = 'open'"
    [found] = json.loads(each.project.output("query", sql, "--format=json", *map(str, home)))
    changed = each.floor("sql", "delete from history where date = (select max(date) from history)")
    each.time("accept", "accept", found["episode"], "--note=known", *home, floor=changed)
    each.time("retract", "retract", found["run"], *home, floor=changed)


def upkeep(each: Benchmark) -> None:
    each.time("list", "list", floor=each.floor("nothing"))
    each.time("`prune --dry-run`", "prune", "--dry-run", floor=each.floor("nothing"))
    each.time("doctor", "doctor", floor=each.floor("nothing"))
    each.time("kit", "kit", "kit", floor=each.floor("nothing"))


def runs(each: Benchmark) -> None:
    checked, timed = each.floor("model", MODEL), each.floor("model", MODEL, 12)
    each.time("run", "run", floor=timed)
    each.time("`run --stage accuracy`", "run", "--stage=accuracy", floor=checked)
    each.time("nightly", "nightly", floor=timed)
    each.time("profile", "profile", floor=timed)
    each.project.models({"program": PROGRAM.format(steps=20), "checking": CHECK})
    each.add("`compilewatch.check`", each.plain("program", "checking.py"), checked)
    each.time(
        "`watch` of 20 training steps", "watch", "--", "python", "program.py", floor=each.floor("program", "program.py")
    )


def searches(each: Benchmark) -> None:
    timed = each.floor("model", MODEL, 12)
    cost = each.cost(COMMAND, "tune", "--budget=10")
    tried = each.value("select count(*) from tunings where status != 'skipped'")
    each.add(f"`tune --budget 10`, {tried} candidates", cost, each.floor("model", MODEL, 12, tried))
    each.project.models({"wrong": WRONG, "slower": SLOWER})
    each.time("`diagnose` of a wrong lowering", "diagnose", "--model=wrong.py", floor=each.floor("model", MODEL))
    each.time("`compare --budget 10`", "compare", "--base=.", "--head=.", "--budget=10", floor=2 * timed)

    quick = ("--model=slower.py", "--stage=performance", "--track=slower")
    each.cost(COMMAND, "run", *quick)
    (each.folder / "slow").touch()
    each.cost(COMMAND, "run", *quick)
    suspects = each.value("select count(*) from suspects where track = 'slower'")
    run_id = each.value("select max(run_id) from runs where track = 'slower'")
    each.time(f"`confirm` of {suspects} suspects", "confirm", run_id, "--minutes=0.3", floor=2 * timed)

    for commit in range(4):
        body = "print(end=''); " * (commit >= 2) + f"return self[0](x) + {commit}"
        each.project.models({"changed": WRAPPED.format(top="", body=body)})
        each.project.commit()
    words = ("--good=HEAD~3", "--bad=HEAD", "--model=changed.py", "--metric=graph_breaks")
    each.time(
        "`bisect` of a graph break, 4 commits", "bisect", *words, floor=4 * each.floor("model", MODEL, 1, 1, "eager")
    )


def service(each: Benchmark) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{(port := free.getsockname()[1])}/api"
    prefect = {"PREFECT_HOME": str(each.folder / "tmp")}
    with each.background("Serving at", "serve", "--port", port) as started:
        floor = each.cost(sys.executable, "-c", "import prefect.server.api.server", **prefect).wall
        each.add("`serve`, until it is ready", started, floor)
        user, _, password = (each.folder / "home" / "service" / "password").read_text().strip().partition(":")
        with httpx.Client(base_url=url, auth=(user, password), trust_env=False, timeout=60) as api:
            while not (found := api.get("/deployments/name/compilewatch/on-demand")).is_success:
                time.sleep(0.2)
            start = time.perf_counter()
            run = api.post(f"/deployments/{found.json()['id']}/create_flow_run", json={}).raise_for_status().json()
            while (state := api.get(f"/flow_runs/{run['id']}").json().get("state_type")) != "COMPLETED":
                if state in ("FAILED", "CRASHED"):
                    sys.exit(f"The run from the UI ended as {state}.")
                time.sleep(0.25)
        each.add("A run from the UI", Cost(time.perf_counter() - start), each.floor("model", MODEL, 12))
        (each.folder / "worker.toml").write_text(each.config + 'workers = { pool = "timed", storage = "shards" }')
        with each.background("Working in", "worker", "--config=worker.toml", PREFECT_API_URL=url) as started:
            floor = each.cost(sys.executable, "-c", "import prefect.workers.process", **prefect).wall
            each.add("`worker`, until it is ready", started, floor)


GROUPS = {group.__name__: group for group in (history, upkeep, runs, searches, service)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", choices=list(HISTORIES), default="small")
    parser.add_argument("--runner", choices=["local", "docker"], default="local")
    parser.add_argument("--base-image")
    parser.add_argument("--only", choices=list(GROUPS), nargs="+", default=list(GROUPS))
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    load, each = os.getloadavg()[0], Benchmark(arguments.size, arguments.runner, arguments.base_image)
    if set(arguments.only) - {"history", "upkeep"}:
        each.plain("warm_up")
        each.cost(COMMAND, "run", "--stage=load", "--track=warm-up")
    for name in arguments.only:
        GROUPS[name](each)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    lines = [
        f"The {arguments.size} inputs with the {arguments.runner} runner, on {len(os.sched_getaffinity(0))} cores "
        f"({cpu[1] if cpu else 'unknown CPU'}). The load average was {load:.1f} at the start.",
        "",
        "| Work | Seconds | Floor | Ratio | CPU seconds | Peak MB |",
        "|---|--:|--:|--:|--:|--:|",
        *each.rows,
    ]
    print(table := "\n".join(lines))
    if arguments.write:
        before, start, rest = PAGE.read_text().partition("<!-- table -->\n")
        PAGE.write_text(f"{before}{start}{table}\n{rest[rest.index('<!-- end of table -->') :]}")


if __name__ == "__main__":
    main()

"""Kill runs at random moments and resume them. Exits with 1 if a finished result is lost or doubled.

python benchmarks/kill_runs.py [KILLS] [SEED]
"""

import contextlib
import itertools
import random
import re
import subprocess
import sys
from collections import Counter

import psutil
from product import Project

MODEL = "import torch\ndef build():\n    return (lambda x: x.sin() + {}), (torch.randn(1000),)"
# A kill comes after a random number of lines of progress and a random wait, so it reaches every stage on any machine.
MOST_LINES, LONGEST_WAIT = 10, 2

kills, chance = int(sys.argv[1]) if sys.argv[1:] else 20, random.Random(sys.argv[2] if sys.argv[2:] else 0)
project = Project()
flags = project.models({f"m{number}": MODEL.format(number) for number in range(6)})
told: set[tuple[str, str, str]] = set()  # each result that a run has printed
stored: set[tuple[object, ...]] = set()  # and each that the database has had
moments: Counter[str] = Counter()
faults: list[str] = []


def runs() -> list[dict]:
    return project.query("from runs order by started_at") if (project.folder / "home" / "journal").exists() else []


def attempt(lines: int, seconds: float | None) -> None:
    unfinished = [row["run_id"] for row in runs() if row["state"] != "completed"]
    run = project.start(*([f"--resume={unfinished[0]}"] if unfinished else flags), stderr=subprocess.PIPE)
    started: list[psutil.Process] = []
    said = list(itertools.islice(run.stderr, lines))
    try:
        run.wait(seconds)
    except subprocess.TimeoutExpired:
        started = psutil.Process(run.pid).children(recursive=True)
        # Half the time everything dies at once, as in a power cut.
        for process in [psutil.Process(run.pid), *(started if chance.random() < 0.5 else [])]:
            with contextlib.suppress(psutil.Error):
                process.kill()
    was_killed, now, stage = run.wait() == -9, runs(), "start"
    for line in [*said, *run.stderr]:
        if not line.startswith(" "):
            stage = line.split()[0]
        elif found := re.match(r" +\d+/\d+ +\w+ +(m\d+)", line):
            told.add((now[-1]["run_id"], stage, found[1]))
    moments.update([stage] if was_killed else [])
    check(now, started)


def check(now: list[dict], started: list[psutil.Process]) -> None:
    rows = project.query("select run_id, stage, model, status, seconds from results") if now else []
    keys = Counter((row["run_id"], row["stage"], row["model"]) for row in rows)
    whole = {tuple(row.values()) for row in rows}
    faults.extend(f"lost {each}" for each in (told - set(keys)) | (stored - whole))
    faults.extend(f"doubled {each}" for each, count in keys.items() if count > 1)
    faults.extend(f"did not pass {row}" for row in rows if row["status"] != "pass")
    faults.extend(
        f"{row['run_id']} is {row['state']}" for row in now if row["state"] not in ("completed", "interrupted")
    )
    for process in started:
        with contextlib.suppress(psutil.Error):
            faults.extend(
                [f"left {process.cmdline()}"] if process.is_running() and process.status() != "zombie" else []
            )
    stored.update(whole)


while moments.total() < kills:
    attempt(chance.randint(1, MOST_LINES), chance.uniform(0, LONGEST_WAIT))
if any(row["state"] != "completed" for row in runs()):
    attempt(0, None)
faults.extend(map(str, project.query("from raw.planned anti join raw.results using (run_id, stage, case_id)")))
print(f"{kills} kills ({', '.join(f'{count} in {stage}' for stage, count in moments.items())})")
print(f"{len(runs())} runs with {len(stored)} results, and {len(faults)} faults", *faults, sep="\n")
sys.exit(bool(faults))

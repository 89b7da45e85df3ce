"""How `watch` judges the programs of benchmarks/programs, which were written from public reports. See docs/figures.md.

python benchmarks/watch_programs.py [--oldest-torch] [NAME...]

The labels are for a CPU and torch 2.16 or, with --oldest-torch, for the environment that `scripts/setup` makes with the
same flag. It exits with 1 if a fault is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from product import COMMAND

parser = argparse.ArgumentParser()
parser.add_argument("--oldest-torch", action="store_true")
parser.add_argument("names", nargs="*")
arguments = parser.parse_args()
folder, python = Path(__file__).resolve().with_name("programs"), Path(sys.executable)
if arguments.oldest_torch:
    folder, python = folder / "oldest-torch", Path(sys.prefix, "oldest-torch", "bin", "python")
truth = json.loads((folder / "truth.json").read_text())
scores = Counter()
for name in arguments.names or truth:
    with tempfile.TemporaryDirectory() as project:
        subprocess.run([COMMAND, "watch", "--", python, folder / f"{name}.py"], cwd=project, capture_output=True)
        query = [COMMAND, "query", "select status from programs", "--format=json"]
        [row] = json.loads(subprocess.check_output(query, cwd=project))
    expected, found = truth[name], row["status"]
    if found != expected:
        print(f"{name}: {found}, not {expected}", flush=True)
    if expected != "pass":
        scores["faults named" if found == expected else "faults missed"] += 1
    else:
        scores[{"pass": "passes", "inconclusive": "inconclusive"}.get(found, "alarms")] += 1
print(dict(scores))
sys.exit(bool(scores["faults missed"]))

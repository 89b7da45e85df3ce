"""How `watch` judges the programs of benchmarks/programs, which were written from public reports. See docs/figures.md.

python benchmarks/watch_programs.py [NAME...]

The labels are for torch 2.16 on a CPU. It exits with 1 if a fault is missed.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from product import COMMAND

FOLDER = Path(__file__).with_name("programs")
truth = json.loads((FOLDER / "truth.json").read_text())
scores = Counter()
for name in sys.argv[1:] or truth:
    with tempfile.TemporaryDirectory() as project:
        subprocess.run(
            [COMMAND, "watch", "--", sys.executable, FOLDER / f"{name}.py"], cwd=project, capture_output=True
        )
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

"""Figures of docs/figures.md: how many real faults of tests/faults are named on one torch.

python benchmarks/faults.py 2.11.0|2.13.0|2.16.0 [--diagnose] [--only NAME]...

It exits with 1 if a case gets the wrong status.
"""

import argparse
import sys
from pathlib import Path

from product import Project

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from fault_corpus import CASES, agrees, file_of, is_fault, series_of

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("torch", choices=["2.11.0", "2.13.0", "2.16.0"])
parser.add_argument("--diagnose", action="store_true", help="also diagnose the wrong results, errors and crashes")
parser.add_argument("--only", action="append", choices=CASES, metavar="NAME", help="default: every case")
options = parser.parse_args()

project, names = Project(), options.only or list(CASES)
for mode in sorted({CASES[name]["mode"] for name in names}):
    models = [f"--model={file_of(name)}" for name in names if CASES[name]["mode"] == mode]
    stage = "diagnose" if options.diagnose else "accuracy"
    project.run(f"--stage={stage}", f"--torch={options.torch}", f"--mode={mode}", "--timeout=40", *models)

rows = {row["model"]: row for row in project.query("select model, status, warning from accuracy")}
faults, correct_programs = [], []
for name in names:
    expected = CASES[name]["expect"][series_of(options.torch)]
    (faults if is_fault(expected) else correct_programs).append(is_right := agrees(expected, rows[name]))
    if not is_right:
        print(f"{name}: expected {expected}, got {rows[name]}")
print(f"{sum(faults)} of {len(faults)} faults were named.")
print(f"{sum(correct_programs)} of {len(correct_programs)} correct programs had no false alarm.")
if options.diagnose:
    found = project.query("select is_confirmed, workaround_kind from diagnoses")
    lines, workarounds = (sum(bool(row[key]) for row in found) for key in ("is_confirmed", "workaround_kind"))
    print(f"Of {len(found)} diagnoses, {lines} confirmed a line, and {workarounds} found a workaround.")
sys.exit(not all(faults + correct_programs))

"""Figures of docs/figures.md: what a diagnosis finds for models that fail, and what it costs.

python benchmarks/diagnosis.py [--folder KEPT] FLAGS...

The flags are those of `compilewatch diagnose`, such as --model, --mode and --torch. The cost is the time of the
diagnosis divided by that of the case's own accuracy check.
"""

import argparse
import statistics
from pathlib import Path

from product import Project

QUERY = """
select model, failure, blame, line, is_confirmed, operator, culprit, minimal_ops, workaround_kind,
    round(speedup_kept, 2) as speedup_kept, trials, round(diagnosed.seconds) as seconds,
    round(diagnosed.seconds / checked.seconds, 1) as cost, diagnoses.detail
from diagnoses
join raw.results as diagnosed using (run_id, case_id)
join raw.results as checked using (run_id, case_id)
where diagnosed.stage = 'diagnose' and checked.stage = 'accuracy'
order by model
"""

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--folder", type=Path, help="keep the home folder in this one")
options, flags = parser.parse_known_args()
project = Project(options.folder)
project.output("diagnose", "--runner=local", *flags)
rows = project.query(QUERY)
print(*rows[0], sep=" | ")
for row in rows:
    print(*("-" if value is None else value for value in row.values()), sep=" | ")
solved = sum(bool(row["line"] and row["workaround_kind"]) for row in rows)
print(f"{solved} of {len(rows)} have a line and a workaround.")
print(f"The median diagnosis costs {statistics.median(row['cost'] for row in rows):.1f} accuracy checks.")

"""How many faults do the suite `operators` and the fuzz stage find, and does plain torch show each of them?

    python benchmarks/hunting.py operators|fuzz [--seed N] [--minutes M] [--home HOME]

Each failure's script is run by plain Python. It must fail, and must pass with TORCH_COMPILE_DISABLE=1. With --home,
nothing is measured, and the scripts of that home's results are run.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from product import Project

SCRIPTS = {
    "operators": "select model, repro as script from accuracy where status in ('mismatch', 'error', 'crash')",
    "fuzz": "select model, minimal as script from diagnoses",
}
TOTALS = {
    "operators": "select status, count(*) as operators from accuracy group by all order by all",
    "fuzz": "select seed, programs, round(60 * programs / cpu_s) as per_cpu_minute, failures, faults from campaigns",
}


def is_confirmed(script: Path) -> bool:
    def passes(**variables: str) -> bool:
        return not subprocess.run([sys.executable, script], env=os.environ | variables, capture_output=True).returncode

    return not passes() and passes(TORCH_COMPILE_DISABLE="1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("search", choices=list(SCRIPTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--home", type=Path)
    arguments, project = parser.parse_args(), Project()
    home = (arguments.home or project.folder / "home").absolute()
    if not arguments.home:
        config = project.folder / "compilewatch.toml"
        config.write_text(f"fuzz = {{ seed = {arguments.seed}, minutes = {arguments.minutes} }}\n")
        flags = ["--mode=training", "--stage=accuracy"] if arguments.search == "operators" else ["--stage=fuzz"]
        start = time.perf_counter()
        project.output("run", "--runner=local", f"--suite={arguments.search}", f"--config={config}", *flags)
        print(f"The run took {time.perf_counter() - start:.0f} s.")
    print(project.output("query", TOTALS[arguments.search], f"--home={home}"))
    rows = json.loads(project.output("query", SCRIPTS[arguments.search], f"--home={home}", "--format=json"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        confirmed = list(pool.map(lambda row: bool(row["script"]) and is_confirmed(home / row["script"]), rows))
    print(f"Plain torch confirms {sum(confirmed)} of {len(rows)}.")
    for row in (row for row, is_shown in zip(rows, confirmed, strict=True) if not is_shown):
        print(f"  not {row['model']}: {row['script']}")


if __name__ == "__main__":
    main()

"""How well does `regressions` find known changes in noisy histories?

python benchmarks/history_detection.py [--series 3000] [--seed 1 2 3] [--asv FOLDER]

With --asv, the noise is real: it comes from a project's folder of airspeed velocity results.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from history_asv import flat_stretches
from history_score import Score
from history_synth import generate

FIRST_NIGHT = date(2020, 1, 1)
ALARMS = f"select model, (started_at at time zone 'UTC')::date - date '{FIRST_NIGHT}' as night from regressions"


def compilewatch(folder: str, *words: str) -> str:
    command = [sys.executable, "-c", "from compilewatch.cli import main; main()", *words]
    environment = {**os.environ, "COMPILEWATCH_HOME": "home"}
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(series: int, seed: int, asv: Path | None) -> Score:
    generated = generate(series, seed, asv and flat_stretches(asv, series, seed))
    histories = [(label, values, np.flatnonzero(~np.isnan(values)).tolist()) for label, values in generated]
    lines = (
        f"{FIRST_NIGHT + timedelta(night)},{label['series']},compiled_ms,{values[night]:.5g}\n"
        for label, values, nights in histories
        for night in nights
    )
    alarms = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "history.csv").write_text("date,model,metric,value\n" + "".join(lines))
        compilewatch(folder, "import", "history.csv")
        for row in json.loads(compilewatch(folder, "query", ALARMS, "--format", "json")):
            alarms[row["model"]].append(row["night"])
    score = Score()
    for label, _, nights in histories:
        score.add(label, nights, alarms[label["series"]])
    return score


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=3000)
    parser.add_argument("--seed", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--asv", type=Path)
    arguments = parser.parse_args()
    for seed in arguments.seed:
        print(f"seed {seed}: {measure(arguments.series, seed, arguments.asv)}", flush=True)

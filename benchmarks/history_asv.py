"""Real noise for test histories, from the results that a project has recorded with airspeed velocity (asv)."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from history_synth import NIGHTS

BLOCKS = 6


def read_series(folder: Path) -> list[np.ndarray]:
    """Return the log times of each benchmark on each machine and environment, in the order of the commits."""
    files = [json.loads(path.read_text()) for path in sorted(folder.glob("*/*.json")) if path.name != "machine.json"]
    series = defaultdict(list)
    for file in sorted(files, key=lambda each: each["date"]):
        for name, (times, *_) in file["results"].items():
            for position, time in enumerate(times or ()):
                if ".time_" in name and time and time > 0:
                    series[file["params"]["machine"], file["env_name"], name, position].append(time)
    return [np.log(times) for times in series.values()]


def is_flat(stretch: np.ndarray) -> bool:
    """Return whether it has 0.5% to 5% of noise, and no change of its own. No detector is asked."""
    sigma = 1.483 * np.median(np.abs(np.diff(stretch))) / np.sqrt(2)
    levels = np.median(stretch.reshape(BLOCKS, -1), axis=1)
    return 0.005 <= sigma <= 0.05 and np.ptp(levels) <= max(0.01, 1.5 * sigma)


def flat_stretches(folder: Path, count: int, seed: int) -> np.ndarray:
    """Return `count` flat stretches that do not overlap, each around zero."""
    stretches = (
        times[start : start + NIGHTS]
        for times in read_series(folder)
        for start in range(0, len(times) - NIGHTS + 1, NIGHTS)
    )
    flat = [each - np.median(each) for each in stretches if is_flat(each)]
    return np.random.default_rng(seed).choice(flat, count, replace=False)

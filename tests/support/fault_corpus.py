"""The real compiler faults in tests/faults, and the status that each must get."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "faults"
CASES = {case["name"]: case for case in json.loads((FOLDER / "truth.json").read_text())}


def file_of(name):
    return FOLDER / "cases" / f"{name}.py"


def series_of(version):
    """Return 2.16 for 2.16.0+cpu."""
    return ".".join(version.split(".")[:2])


def is_fault(expected):
    return expected not in ("pass", "not_mismatch")


def agrees(expected, row):
    """Return whether a row of the `accuracy` view is what truth.json expects."""
    if expected == "warning":
        return row["status"] == "pass" and bool(row["warning"])
    if expected == "not_mismatch":
        return row["status"] in ("pass", "inconclusive")
    return row["status"] == expected

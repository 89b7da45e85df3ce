"""The verdicts on a history do not depend on how many of its runs are judged at once."""

import random
from datetime import date, timedelta

from journals import command, read

from compilewatch.contract.home import Home
from compilewatch.store import updates

NIGHTS = 190  # more than the points of a series that a batch loads, and than one pass looks ahead


def history(rng):
    """Steps, drifts, spikes, lone good points, gaps, failures, and a machine that changes speed."""
    machine = [0.3 * (40 <= night < 47 or night >= 120) for night in range(NIGHTS)]
    for model in range(24):
        level, status, sigma = 0, "pass", rng.choice([0.003, 0.01, 0.04])
        rate, gaps, restless = rng.choice([0, 0.0006]), rng.choice([0, 0, 0.3]), rng.choice([0, 0.01, 0.08])
        for night in range(NIGHTS):
            level += rate + (rng.choice([-1, -0.1, 0.1, 1]) if rng.random() < restless else 0)
            lone = rng.choice([-1.5, 1.5]) if rng.random() < restless else 0
            status = rng.choice(["pass", "pass", "error", "mismatch"]) if rng.random() < 3 * restless else status
            if rng.random() >= gaps:
                start = f"{date(2025, 1, 1) + timedelta(night)},m{model}"
                yield f"{start},compiled_ms,{10 * 2.7 ** (level + lone + machine[night] + rng.gauss(0, sigma)):.5f}"
                yield f"{start},compiled_peak_mb,{900 * 2.7 ** (level + lone + rng.gauss(0, sigma)):.5f}"
                yield f"{start},status,{status}"


def test_small_batches_give_what_one_does(tmp_path, monkeypatch):
    (path := tmp_path / "history.csv").write_text("\n".join(["date,model,metric,value", *history(random.Random(1))]))
    whole, parts = Home(tmp_path / "whole"), Home(tmp_path / "parts")
    assert command(whole, "import", path)[0] == 0
    monkeypatch.setattr(updates, "_RUNS_AT_ONCE", 11)
    assert command(parts, "import", path)[0] == 0
    for view in ("regressions", "improvements", "suspicions", "flaky", "environment_events", "history"):
        assert read(parts, f"from {view} order by all") == read(whole, f"from {view} order by all") != []
    rules = {rule for (rule,) in read(whole, "select rule from regressions")}
    assert rules >= {"leap", "step", "drift", "exact", "stuck"} and read(whole, "from staging.outliers")

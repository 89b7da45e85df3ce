"""One unusually good night is never the baseline."""

from datetime import date, timedelta

import pytest
from journals import assert_same_verdicts, command, episode_ids, read

from compilewatch.contract.home import Home

NIGHTS = 24
USUAL = [100] * 14

# By model: its metric, its values (the last one repeats), and its regressions as (night, baseline, value, state).
STORIES = {
    "one fast night": ("compiled_ms", [*USUAL, 30, 100], []),
    "fast second night": ("compiled_ms", [100, 30, 100], []),
    "slightly fast second night": ("compiled_ms", [100, 70, 100], []),
    "two unlike fast nights": ("compiled_ms", [*USUAL, 30, 10, 100], []),
    "fast now and then": ("compiled_ms", [*USUAL, *[30, 100] * 4], []),
    "overshoots a gain": ("compiled_ms", [*USUAL, 30, 45], []),
    "no compile time": ("cold_compile_s", [*USUAL, 0, 100], []),
    "no compile time at first": ("cold_compile_s", [0, 100], []),
    "no compile time twice": ("cold_compile_s", [*USUAL, 0, 0, 100], []),
    "one high speedup": ("speedup", [*USUAL, 400, 100], []),
    "one low peak": ("compiled_peak_mb", [*USUAL, 0, 100], []),
    "fast, then worse": ("compiled_ms", [*USUAL, 30, 200], [(15, 100, 200, "open")]),
    "fast, and worse later": ("compiled_ms", [*USUAL, 30, 100, 120], [(17, 100, 120, "open")]),
    "fast while regressed": ("compiled_ms", [*USUAL, 200, 200, 30, 200], [(14, 100, 200, "open")]),
    "slow, then fast": ("compiled_ms", [*USUAL, 300, 30, 100], [(14, 100, 300, "recovered")]),
    "a fix is reverted": (
        "compiled_ms",
        [*USUAL, 200, 200, 100, 200],
        [(14, 100, 200, "recovered"), (18, 100, 200, "open")],  # in a restless series, one point may be a spike
    ),
    "a gain is lost": ("compiled_ms", [*USUAL, 30, 30, 100], [(16, 30, 100, "open")]),
}


def import_nights(home, nights):
    lines = [
        f"{date(2026, 1, 1) + timedelta(night)}\t{model}\t{metric}\t{values[min(night, len(values) - 1)]}"
        for night in nights
        for model, (metric, values, _) in STORIES.items()
    ]
    (path := home.path.with_suffix(".tsv")).write_text("\n".join(["date\tmodel\tmetric\tvalue", *lines]))
    assert command(home, "import", path)[0] == 0


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    import_nights(home := Home(tmp_path_factory.mktemp("outliers") / "home"), range(NIGHTS))
    return home


@pytest.mark.parametrize("model", STORIES)
def test_regressions(whole, model):
    sql = "select run_id[7:8]::int - 1, round(baseline), round(value), state from regressions where model = ?"
    assert sorted(read(whole, sql, model)) == STORIES[model][2]


def test_the_fast_night_stays_in_the_history_and_its_improvement_is_lost(whole):
    assert read(whole, "select min(value) from history where model = 'one fast night'") == [(30,)]
    sql = "select round(value), state from improvements where model = 'overshoots a gain' order by all"
    assert read(whole, sql) == [(30, "lost"), (45, "held")]


def test_the_order_of_importing_does_not_matter(whole, home):
    first_ids = {}
    for nights in (range(15), [16, 17], [15], range(18, NIGHTS)):
        import_nights(home, nights)
        first_ids = episode_ids(home) | first_ids
    assert_same_verdicts(home, whole, first_ids, ("regressions", "improvements", "history"))

"""Times, memory and error are judged against each series' own noise. One history holds every story."""

import random

import pytest
from journals import case, checked, command, read, select, steady, timed, write_run
from pytest import approx

from compilewatch.contract.config import Config
from compilewatch.contract.home import Home
from compilewatch.store.publish import publish

NIGHTS = 75
CONFIG = Config.model_validate({"regressions": {"min_change": {"eager_ms": 0.5}}})


def steps(*levels):
    """Pairs of a night and the level from then on."""
    return lambda night: dict([(-1, 1), *levels])[max(start for start, _ in [(-1, 1), *levels] if start <= night)]


# By model: its compiled time's level on each night, and its noise.
STORIES = {
    **{f"quiet {number}": (steps(), 0.01 + number / 200) for number in range(8)},
    "tripled at once": (steps((1, 3)), 0.01),
    "tripled after a wobble": (steps((1, 1.25), (2, 3.4)), 0.01),
    "early step": (steps((1, 1.3)), 0.005),
    "step": (steps((30, 1.06)), 0.01),
    "same step in noise": (steps((30, 1.06)), 0.1),
    "too small": (steps((30, 1.015)), 0),
    "outlier": (steps((30, 1.4), (31, 1)), 0.01),
    "twice": (steps((30, 1.2), (36, 1.44)), 0.01),
    "on and off": (steps((4, 1.4), (9, 1), (14, 1.4), (19, 1), (24, 1.15)), 0.01),
    "lost gain": (steps((30, 0.8), (36, 1)), 0.01),
    "recovers": (steps((30, 1.2), (40, 1)), 0.01),
    "half recovers": (steps((30, 3), (40, 1.3)), 0.01),
    "spikes": (lambda night: 2.5 if night % 15 == 14 else 1, 0.01),
    "creeps": (lambda night: 1.0012 ** max(night - 15, 0), 0.003),
    "just now": (steps((NIGHTS - 1, 1.2)), 0.01),
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    rngs = {model: random.Random(model) for model in STORIES}
    for night in range(NIGHTS):
        rows = [
            ("performance", case(model), steady(20, 10 * level(night) * rngs[model].lognormvariate(0, noise)))
            for model, (level, noise) in STORIES.items()
        ]
        late = night >= 30
        memory = steady(20, 10).performance.model_copy(update={"compiled_peak_mb": 150 if late else 100})
        rows += [
            ("performance", case("memory"), steady(20, 10).model_copy(update={"performance": memory})),
            ("performance", case("eager"), steady(26 if late else 20, 13 if late else 10)),
            ("microbench", case("kernel"), steady(2, 1.2 if late else 1)),
            ("accuracy", case("error"), checked(error=1e-3 if late else 0)),
            ("accuracy", case("tiny error"), checked(error=5e-7 if late else 0)),
            ("accuracy", case("compiles"), checked(seconds=26 if late else 20)),
            ("accuracy", case("compiles in a blink"), checked(seconds=0.4 if late else 0.2)),
        ]
        write_run(home, night, rows, CONFIG)
    publish(home)
    return home


def episodes(home, model, columns="first_bad_run[-4:]::int, state", view="regressions"):
    sql = f"select run_id[-4:]::int, {columns} from {view} where model = ? and metric != 'speedup' order by all"
    return read(home, sql, model)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("tripled at once", [(1, 1, "open")]),
        ("tripled after a wobble", [(2, 2, "open")]),
        ("step", [(32, 30, "open")]),
        ("twice", [(31, 30, "open"), (37, 36, "open")]),
        ("lost gain", [(37, 36, "open")]),
        ("recovers", [(31, 30, "recovered")]),
        ("half recovers", [(30, 30, "open")]),
        ("spikes", [(14, 14, "recovered")]),
        ("same step in noise", []),
        ("too small", []),
        ("outlier", []),
        ("just now", []),
        ("tiny error", []),
        ("compiles in a blink", []),
    ],
)
def test_when_each_story_is_raised(nights, model, expected):
    assert episodes(nights, model) == expected


def test_a_moderate_step_on_the_second_run_is_not_absorbed_into_the_baseline(nights):
    [(night, first_bad, _)] = episodes(nights, "early step")
    assert first_bad == 1 and night <= 8


def test_early_steps_are_not_taken_for_noise_that_hides_the_next(nights):
    sql = "select first_bad_run[-4:]::int from regressions where model = 'on and off' and metric = 'compiled_ms'"
    assert sorted(read(nights, sql)) == [(4,), (14,), (24,)]


def test_a_young_suspect_must_stand_out_from_how_much_the_other_models_vary(home):
    for night in range(2):
        factors = {f"m{number}": 1 + night * (number - 5) * 0.05 for number in range(11)} | {"slow": 1 + night * 0.7}
        write_run(home, night, [("microbench", case(model), steady(2, each)) for model, each in factors.items()])
    assert select(home, "select model from suspects") == [("slow",)]


def test_noise_alone_raises_nothing(nights):
    assert read(nights, "select model from regressions where model like 'quiet%'") == []


@pytest.mark.parametrize(
    ("model", "night", "metric", "value"),
    [
        ("memory", 30, "compiled_peak_mb", 150),
        ("error", 30, "error", 1e-3),
        ("compiles", 31, "cold_compile_s", 26),
        ("kernel", 31, "kernel_ms", 1.2),
        ("eager", 31, "compiled_ms", 13),  # and not eager_ms, whose smallest change the config has set to 50%
    ],
)
def test_each_metric(nights, model, night, metric, value):
    assert episodes(nights, model, "metric, value") == [(night, metric, approx(value))]


def test_a_lower_speedup_is_worse_and_shares_the_finding_of_its_cause(nights):
    sql = "select metric, change, finding from regressions where model = 'tripled at once' order by all"
    (_, slower, finding), speedup = read(nights, sql)
    assert slower == approx(2, abs=0.15)
    assert speedup == ("speedup", approx(-2 / 3, abs=0.02), finding)


def test_a_creep_is_raised_while_it_is_small(nights):
    (night, change), *_ = episodes(nights, "creeps", "change")
    assert night < 50 and 0.02 < change < 0.04


def test_a_drift_too_slow_for_any_moving_baseline_is_found(home):
    for night in range(130):
        write_run(home, night, [("microbench", case("kernel"), steady(2, 1.00052**night))])
    assert select(home, "select rule, baseline, change from regressions") == [
        ("drift", approx(1, abs=0.01), approx(0.05, abs=0.005))
    ]


def test_a_gain_that_is_lost(nights):
    assert episodes(nights, "lost gain", "state, lost_run, recovery", "improvements") == [
        (31, "lost", "night-0037", False)
    ]


def test_a_worsening_is_a_suspect_until_it_is_raised_or_gone(nights):
    assert episodes(nights, "just now", "change", "suspects") == [(NIGHTS - 1, approx(0.2, abs=0.04))]
    for model in ("outlier", "recovers"):
        assert episodes(nights, model, "metric", "suspicions") == [(30, "compiled_ms")]
        assert episodes(nights, model, "metric", "suspects") == []


def test_history_has_the_noise_band(nights):
    sql = "select low, expected, high from history where model = 'quiet 4' and metric = 'compiled_ms' order by run_id"
    bands = read(nights, sql)
    assert bands[0] == (None, None, None)
    assert bands[-1] == approx((9.4, 10, 10.6), abs=0.25)


def test_later_nights_change_nothing_that_was_raised(nights, home):
    home.journals.mkdir(parents=True)
    for path in sorted(nights.journals.iterdir())[:34]:
        (home.journals / path.name).write_bytes(path.read_bytes())
    sql = "select * exclude (state, recovered_run) from regressions where run_id < 'night-0034' order by episode"
    assert select(home, sql) == read(nights, sql) != []


def test_a_young_series_is_judged_by_its_own_interval(home):
    for night, factor in enumerate([1, 1.5]):
        wide = timed(*[([20], [10 * factor * each]) for each in (0.7, 1, 1.4)])
        rows = [
            ("performance", case("tight"), steady(20, 10 * factor)),
            ("performance", case("wide"), wide),
            (
                "performance",
                case("busy machine"),
                steady(20 * 2**night, 10 * 2**night, disturbed="load" if night else None),
            ),
        ]
        write_run(home, night, rows)
    assert select(home, "select model, metric from regressions") == [("tight", "speedup")]
    assert read(home, "select distinct model from suspects order by all") == [("busy machine",), ("tight",)]


def test_a_quick_compile_of_wrong_code_is_no_improvement(home):
    for night, (status, seconds) in enumerate([("pass", 20), ("pass", 20), ("mismatch", 1)]):
        write_run(home, night, [("accuracy", case("a"), checked(status, seconds=seconds))])
    assert select(home, "select metric from improvements") == []
    assert select(home, "select value from history where metric = 'cold_compile_s'") == [(20,), (20,)]


def test_a_slow_compile_on_a_busy_machine_is_only_a_suspect(home):
    for night, seconds in enumerate([20, 21, 20, 55]):
        queued = {"quiet": 0.02, "busy": 0.6 if seconds > 50 else 0.02}
        write_run(home, night, [("accuracy", case(k), checked(seconds=seconds, queued=v)) for k, v in queued.items()])
    assert select(home, "select model from regressions") == [("quiet",)]
    assert read(home, "select model from suspects") == [("busy",)]
    text = command(home, "report")[1]
    assert ") on a busy machine\n" in text and "compilewatch confirm night-0003" in text
    assert "other programs delayed 1 cold compile" in text

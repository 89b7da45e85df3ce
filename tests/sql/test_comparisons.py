import json
import math
import random
from xml.etree import ElementTree

import pytest
from journals import case, checked, command, covered, read, select, steady, write_run
from made_up_experiments import write_bisection, write_comparison, write_rounds, write_side

from compilewatch.contract.experiments import BisectResult, Round, RoundSide
from compilewatch.contract.measurements import DynamoEvent, Outcome
from compilewatch.contract.plan import GitCheckout
from compilewatch.contract.records import Result
from compilewatch.experiments.stopping import is_undecided
from compilewatch.store import journal
from compilewatch.store.preview import Preview
from compilewatch.store.select import select as rows_of

PASS = Outcome(status="pass")


def pair(home, models, number=0):
    rows = [("accuracy", case(model), checked()) for model in models]
    return write_side(home, number + 1, "new", rows, write_side(home, number, "old", rows))


def test_flips_breaks_and_times_have_verdicts(home):
    write_comparison(home)
    changed = "select model, metric, verdict, round(change, 2) from comparisons where verdict != 'no change shown'"
    assert sorted(select(home, changed)) == [
        ("broken", "graph_breaks", "worse", 1),
        ("slow", "compiled_ms", "worse", 1),
        ("slow", "speedup", "worse", -0.5),
        ("wrong", "accuracy_status", "worse", -1),
    ]
    assert read(home, "select model, reason, line from new_graph_breaks") == [("broken", "item", 7)]
    assert read(home, "select kind, base, head, state from experiments") == [
        ("compare", "2.11.0", "2.16.0", "completed")
    ]


def test_an_experiment_joins_no_history(home):
    write_comparison(home)
    write_comparison(home, 902)
    assert select(home, "from history") == read(home, "from regressions") == []


def test_a_break_that_only_moved_is_not_new(home):
    def breaks(*sites):
        outcome = covered()
        found = [DynamoEvent(reason=reason, file=file, line=line) for reason, file, line in sites]
        return [
            (
                "coverage",
                case("a"),
                outcome.model_copy(update={"coverage": outcome.coverage.model_copy(update={"breaks": found})}),
            )
        ]

    base = write_side(home, 0, "old", breaks(("item", "/old/m.py", 3)))
    write_side(home, 1, "new", breaks(("item", "/new/m.py", 9), ("print", "/new/m.py", 12)), base)
    assert select(home, "select reason, line from new_graph_breaks") == [("print", 12)]


@pytest.mark.parametrize(
    ("ratios", "metric", "verdict"),
    [
        ([1.10, 1.11, 1.09, 1.10, 1.11], "compiled_ms", "worse"),
        ([0.80, 0.81, 0.79, 0.80], "eager_ms", "better"),
        ([1.0, 1.4, 0.9, 1.2], "compiled_ms", "no change shown"),
        ([3.0, 3.0], "compiled_ms", "no change shown"),
        ([1.025] * 24, "compiled_ms", "no change shown"),
        ([1.10, 1.11, 0.5, 1.09, 1.10, 1.11, 1.10], "compiled_ms", "worse"),
        ([1.5, 1.55, 1.5], "cold_compile_s", "worse"),
        ([1.2, 1.2], "compiled_peak_mb", "worse"),
        ([1.04, 1.04], "compiled_peak_mb", "no change shown"),
    ],
)
def test_verdicts(home, ratios, metric, verdict):
    write_rounds(home, pair(home, ["a"]), case("a"), ratios, metric)
    [(found, low, change, high)] = select(
        home, f"select verdict, change_low, change, change_high from comparisons where metric = '{metric}'"
    )
    assert (found, low < change < high) == (verdict, True)


def test_what_was_not_established_is_told_apart_from_what_is_unchanged(home):
    # By model: the metric, its ratios, the seconds that each side spent, and the words of the report.
    stories = {
        "out of time": ("compiled_ms", [1.2, 2.9, 1.4, 2.4], 200, "not decided: the time ran out (compare.budget)"),
        "one compile": ("cold_compile_s", [0.48], 200, "not decided: the time ran out (compare.budget)"),
        "noisy": ("compiled_ms", [0.7, 1.5] * 12, 9, "not decided: too noisy after the most rounds allowed"),
        "cut short": ("compiled_ms", [3.0, 3.0], 9, "not decided: no further rounds were run"),
        "tiny": ("compiled_peak_mb", [1.04] * 4, 9, "changed, but only by 0.4 MB"),
        "same": ("compiled_ms", [1.0] * 24, 9, "unchanged to within 5%"),
    }
    rows = [
        ("performance", case(model), Result(stage="performance", case_id=case(model).id, outcome=PASS, seconds=seconds))
        for model, (_, _, seconds, _) in stories.items()
    ]
    head = write_side(home, 1, "new", rows, write_side(home, 0, "old", rows))
    for model, (metric, ratios, _, _) in stories.items():
        write_rounds(home, head, case(model), ratios, metric)
    status, text, _ = command(home, "report", "--fail-on", "regression")
    assert (status, text.splitlines()[2]) == (0, "No worsening shown in 6 cases; not decided in 4.")
    for model, (metric, _, _, words) in stories.items():
        [line] = [line for line in text.splitlines() if line.startswith(model) and f" {metric} " in line]
        assert line.endswith(words)
    assert "no change shown" not in text + command(home, "report", "--format", "html")[1]
    assert ElementTree.fromstring(command(home, "report", "--format", "junit")[1])[0].get("skipped") == "4"


def test_a_case_that_is_worse_is_not_also_listed_as_not_decided(home):
    base = write_side(home, 0, "old", [("accuracy", case("m"), checked())])
    head = write_side(home, 1, "new", [("accuracy", case("m"), checked("mismatch"))], base)
    write_rounds(home, head, case("m"), [1.5, 2.2])
    assert select(home, "select conclusion from comparisons where metric = 'compiled_ms'") == [("undecided",)]
    assert command(home, "report")[1].splitlines()[2] == "Worse in 1 of 1 case."
    regressions = ElementTree.fromstring(command(home, "report", "--format", "junit")[1])[0]
    assert (regressions.get("failures"), regressions.get("skipped")) == ("1", "0")


@pytest.mark.parametrize("statuses", [("crash", "pass"), ("pass", "timeout")])
def test_a_round_that_failed_on_either_side_is_why_a_change_is_not_decided(home, statuses):
    base_rows, head_rows = ([("performance", case("m"), Outcome(status=status))] for status in statuses)
    head = write_side(home, 1, "new", head_rows, write_side(home, 0, "old", base_rows))
    write_rounds(home, head, case("m"), [1.5, 2.2], "compiled_ms")
    sql = "select conclusion, undecided_because from comparisons where metric = 'compiled_ms'"
    assert read(home, sql) == [("undecided", "failure")]


def test_a_machine_that_flips_between_two_speeds_moves_no_round(home):
    fast, slow = 10.0, 15.0
    base, head = (RoundSide(compiled_ms=[fast] * n + [slow] * (20 - n), eager_ms=[20.0] * 20) for n in (11, 9))
    rounds = [Round(stage="performance", case_id=case("a").id, number=n, base=base, head=head) for n in range(5)]
    journal.append(home.journal(pair(home, ["a"])), *rounds)
    assert select(home, "select distinct change, verdict from comparisons") == [(0, "no change shown")]


def test_rounds_stop_once_they_cannot_narrow_the_interval(home):
    head = pair(home, ["few", "many"])
    write_rounds(home, head, case("few"), [1.05, 1.0, 1.06, 1.01])
    write_rounds(home, head, case("many"), [1.028, 1.032] * 11)
    rows = rows_of(Preview(home).of(head), "from staging.paired_changes where run_id = $run", head)
    assert {row["case_id"] for row in rows if is_undecided(row, 0.04)} == {case("few").id}


def test_many_models_do_not_bring_many_false_alarms(home):
    noise, models = random.Random(0), [f"m{number}" for number in range(100)]
    for number in range(0, 20, 2):
        head = pair(home, models, number)
        for model in models:
            write_rounds(home, head, case(model), [math.exp(noise.gauss(0, 0.05)) for _ in range(5)])
    assert select(home, "from comparisons where verdict = 'worse'") == []


@pytest.mark.parametrize(("p", "freedom", "exact"), [(0.001, 4, 7.173), (0.0005, 8, 5.041), (0.01, 20, 2.528)])
def test_the_quantile_of_t(home, p, freedom, exact):
    [(found,)] = select(home, f"select t_upper_quantile({p}, {freedom})")
    assert 0.99 < found / exact < (1.1 if freedom < 8 else 1.01)


def test_a_comparison_in_every_format_and_as_a_gate(home):
    write_comparison(home)
    status, text, _ = command(home, "report", "--fail-on", "regression")
    assert status == 1
    assert text.startswith("2.16.0 against 2.11.0\n---------------------\nWorse in 3 of 4 cases.\n")
    for expected in (
        "wrong: accuracy pass -> mismatch",
        "new break  m.py:7: item",
        "slow: compiled_ms 10 -> 20.02, 2x (",
    ):
        assert expected in text
    assert "### broken: graph_breaks 0 -\\> 1" in command(home, "report", "--format", "markdown")[1]
    assert json.loads(command(home, "report", "--format", "json")[1])["verdict"] == "Worse in 3 of 4 cases."
    junit = ElementTree.fromstring(command(home, "report", "--format", "junit")[1])
    assert [test.get("name") for test in junit[0]] == ["wrong", "broken", "slow"]


def test_a_bisection_is_reported_and_its_episode_carries_the_answer(home):
    for night, ms in enumerate([10, 30]):
        last = write_run(home, night, [("performance", case("slow"), steady(20, ms))])
    [(finding,)] = select(home, "select distinct finding from regressions")
    bisection = write_bisection(home, parent_run=last, finding=finding)

    assert select(home, "select distinct bisection, last_good_version, first_bad_version from regressions") == [
        (bisection, "2.11.0", "2.14.0")
    ]
    assert "last good 2.11.0, first bad 2.14.0, with 1 untested between them" in command(home, "report")[1]
    lines = command(home, "report", bisection)[1].splitlines()
    assert lines[2:4] == ["last good: 2.11.0", "first bad: 2.14.0"]
    assert f"commits   https://github.com/pytorch/pytorch/compare/2110{'f' * 36}...2140{'f' * 36}" in lines
    assert {"blame     inductor", "+tmp1 = tmp0.expm1();"} <= set(lines)


def test_the_compiler_is_not_blamed_for_a_commit_of_the_users_that_changes_the_code(home):
    def side(number, revision, base=None):
        rows = [("accuracy", case("slow"), checked(code=revision))]
        checkout = GitCheckout(root=home.path, revision=revision)
        return write_side(home, number, revision, rows, base, "bisect", checkout=checkout, torch_git="f" * 40)

    good = side(1, "old")
    ends = {"good": "old", "bad": "new", "last_good": "old", "first_bad": "new"}
    runs = {"last_good_run": good, "first_bad_run": side(2, "new", good)}
    journal.append(home.journal(good), BisectResult(**ends, **runs, case_id=case("slow").id, metric="compiled_ms"))
    assert select(home, "select first_bad, blame from bisections") == [("new", None)]

from compilewatch.engine.watch.sampling import Budget


def checked_calls(budget, calls, seconds, key="f"):
    chosen, series = [], budget.series(key)
    for call in range(1, calls + 1):
        series.calls = call
        if series.requires_a_check(signature=None) or budget.allows_a_check(series):
            budget.charge(series, call, seconds)
            chosen.append(call)
    return chosen


def test_every_call_of_a_short_program_is_checked():
    assert checked_calls(Budget(1, overhead=0), 80, seconds=0.005) == list(range(1, 81))


def test_a_program_of_quick_calls_is_still_checked_near_its_end():
    chosen = checked_calls(Budget(1, overhead=0), 2000, seconds=0.005)
    assert chosen[-1] > 2000 / 1.1 and len(chosen) * 0.005 <= 1


def test_slow_checks_are_ever_further_apart_once_the_budget_is_spent():
    assert checked_calls(Budget(1, overhead=0), 2000, seconds=1) == [1, 2, 3, 8, 64, 512]


def test_no_check_is_added_that_a_near_tie_would_take_over_the_budget():
    assert checked_calls(Budget(1, overhead=0), 500, seconds=0.12) == [1, 2, 3, 8, 64]


def test_training_gets_its_share_after_evaluation_has_used_up_the_budget():
    budget = Budget(1, overhead=0)
    checked_calls(budget, 400, seconds=0.02, key="evaluation")
    assert len(checked_calls(budget, 100, seconds=0.02, key="training")) >= 15

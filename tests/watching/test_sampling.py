from compilewatch.engine.watch.sampling import Budget


def checked_calls(budget, calls, seconds, function="f"):
    chosen = []
    for call in range(1, calls + 1):
        if budget.allows_a_check(function, call):
            budget.charge(function, call, seconds)
            chosen.append(call)
    return chosen


def test_every_call_of_a_short_program_is_checked():
    assert checked_calls(Budget(2.5, overhead=0), 80, seconds=0.02) == list(range(1, 81))


def test_a_program_of_quick_calls_is_still_checked_near_its_end():
    chosen = checked_calls(Budget(2.5, overhead=0), 2000, seconds=0.02)
    assert chosen[-1] > 2000 / 1.1 and len(chosen) * 0.02 <= 2.5


def test_slow_checks_stop_when_the_budget_is_spent():
    assert checked_calls(Budget(2.5, overhead=0), 2000, seconds=1) == [1, 2, 3, 4]

from compilewatch.watching.times import call_times, step_ms, steps_without_compiling

F, G = ["f", "train.py", 1], ["g", "train.py", 9]


def batch(function, count, ms, last):
    return {"kind": "steps", "function": function, "count": count, "seconds": count * ms / 1000, "last": last}


def test_a_step_is_that_of_the_busiest_function_and_one_slow_spell_does_not_move_it():
    events = [batch(F, 1, 900, 4), batch(F, 30, 20, 40), batch(F, 8, 70, 50), batch(G, 5, 400, 8)]
    assert round(step_ms(events, was_checked=True)) == 20


def test_a_few_quick_steps_between_checks_have_no_time():
    events = [batch(F, 5, 1, 8)]
    assert (step_ms(events, was_checked=True), step_ms(events, was_checked=False)) == (None, 1)


def test_a_speedup_is_the_median_of_at_least_three_pairs():
    pairs = [{"eager_ms": 4, "compiled_ms": 2}, {"eager_ms": 40, "compiled_ms": 20}, {"eager_ms": 4, "compiled_ms": 3}]
    assert (call_times(pairs[:2]), call_times(pairs)) == ({}, {"eager_ms": 6, "compiled_ms": 3, "speedup": 2})


def test_the_steps_to_profile_lie_between_compiles():
    events = [{"kind": "counter", "name": "steps", "function": F, "value": 100}]
    events += [{"kind": "compile", "steps": [[F, step]]} for step in (1, 21, 99)]
    assert steps_without_compiling(events) == (tuple(F), range(22, 99))

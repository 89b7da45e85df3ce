"""Where a program's numbers part from eager's. Each run is a function, called in this process under the watcher."""

import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from torch import nn

from compilewatch.engine.watch.process_log import INTACT, Instructions
from compilewatch.engine.watch.trace.summaries import summarize
from compilewatch.engine.watch.watcher import Watcher
from compilewatch.experiments.programs.numbers import TRACED, NumbersComparison, TracedRun
from compilewatch.watching.launch import END_FILE, START_FILE, ProgramEnd, ProgramStart
from compilewatch.watching.outcome import read_outcome

pytestmark = pytest.mark.slow


@pytest.fixture
def compare(tmp_path):
    """Return the comparison's result, and how often it ran the program. No call is checked, so the trace is alone."""
    numbers = itertools.count()

    def compare(program):
        def run(side, options, purpose):
            options = replace(options, is_eager=side == "base", pause=min(options.pause, 0.3))
            (folder := tmp_path / str(next(numbers))).mkdir()
            (folder / INTACT).touch()
            start = ProgramStart(command="", time=0, is_eager=options.is_eager)
            (folder / START_FILE).write_text(start.model_dump_json())
            watcher = Watcher(Instructions(str(folder), False, 0, 0, False, None, options=options))
            torch.compiler.reset()
            torch.manual_seed(0)
            random.seed(0)
            watcher.start()
            try:
                program()
            finally:
                watcher.stop()
            (folder / END_FILE).write_text(ProgramEnd(exit_code=0, seconds=1).model_dump_json())
            return TracedRun.read(read_outcome(folder, ""), folder)

        first = run("base", TRACED, ""), run("head", TRACED, "")
        return NumbersComparison("case", *first, run, is_against_eager=True).result(), next(numbers)

    return compare


def compiled(function):
    return torch.compile(function, backend="eager")


def when_compiled(value, otherwise):
    return value if torch.compiler.is_compiling() else otherwise


def train(change=lambda hidden: hidden, after_step=lambda step: None, lr=0.01):
    net = nn.Sequential(nn.Linear(8, 32), nn.Linear(32, 1))
    model, optimizer = compiled(lambda x: net[1](change(net[0](x).relu()))), torch.optim.Adam(net.parameters(), lr=lr)
    for step in range(1, 41):
        x = torch.randn(16, 8)
        (model(x) - x[:, :1].sin()).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        after_step(step)


def parting(numbers):
    [found] = numbers.divergences
    assert found.file == __file__
    return found.step, found.detail


def test_a_right_program_is_run_only_twice(compare):
    numbers, runs = compare(train)
    assert (numbers.is_decided, numbers.detail, runs) == (True, "its numbers agree in all 40 steps", 2)


@pytest.mark.parametrize("is_loaded_into_the_wrapper", [True, False])
def test_weights_that_the_wrapper_keeps_from_loading_part_the_numbers(compare, is_loaded_into_the_wrapper):
    def program():
        model, other = compiled(nn.Linear(4, 4)), nn.Linear(4, 4)
        target, source = (model, other) if is_loaded_into_the_wrapper else (other, model)
        for step in range(1, 6):
            if step == 3:
                target.load_state_dict(source.state_dict(), strict=False)
            model(other(torch.ones(4))).sum().item()

    assert parting(compare(program)[0])[0] == 3


def test_drift_that_grows_from_rounding_is_no_fault(compare):
    def chaos():
        step, x = compiled(lambda x: when_compiled(3.9 * x - 3.9 * x * x, 3.9 * x * (1 - x))), torch.rand(100)
        for _ in range(80):
            x = step(x)

    numbers, _ = compare(chaos)
    assert (numbers.is_decided, numbers.divergences) == (True, [])
    assert "of 80. After that, rounding alone" in numbers.detail


def test_a_gradient_that_is_one_percent_off_is_named_with_its_step(compare):
    def program():
        factor = torch.ones(())
        train(
            lambda hidden: when_compiled(hidden.detach() + factor * (hidden - hidden.detach()), hidden),
            lambda step: factor.fill_(1.01 if step >= 24 else 1),
        )

    step, detail = parting(compare(program)[0])
    assert step == 25
    assert detail.startswith("the gradient of 0.")


def test_a_lasting_bias_is_named_even_below_the_rounding_of_bfloat16(compare):
    def program():
        factor = torch.ones(())
        scale = compiled(lambda x: (x.float() * when_compiled(factor, 1)).bfloat16())
        for call in range(1, 31):
            factor.fill_(1.01 if call >= 12 else 1)
            scale(torch.randn(4000))

    assert parting(compare(program)[0]) == (12, "output of <lambda> is 1.0% too large when compiled, from this step on")


@pytest.mark.parametrize(("shift", "factor", "outcome"), [(0, 1.01, (True, [30])), (1, 1, (False, []))])
def test_a_fault_is_no_pass_even_where_noise_has_run_wild(compare, shift, factor, outcome):
    def program():
        x, faults = torch.rand(100), torch.tensor([0.0, 1.0])
        step = compiled(lambda x: (y := 3.9 * x * (1 - x), when_compiled(y * faults[1] + faults[0] * x.flip(0), y + 0)))
        for call in range(1, 41):
            faults.copy_(torch.tensor([shift * (call == 30), factor if call >= 30 else 1]))
            x, _ = step(x)

    numbers, _ = compare(program)
    assert (numbers.is_decided, [each.step for each in numbers.divergences]) == outcome


def shares_memory():
    state = torch.ones(4)
    compiled(lambda x: when_compiled(x.view(4), x + 0))(state).mul_(2)
    print(f"{state.sum():.1f}")


def raises_only_in_eager():
    lookup = compiled(lambda x, index: x[when_compiled(index.clamp(max=3), index)])
    for index in (1, 2, 9):
        try:
            lookup(torch.ones(4), torch.tensor([index]))
        except IndexError:
            print("rejected")


def stops_early():
    done = []
    step = compiled(lambda x: (done.append(1) if not torch.compiler.is_compiling() else None, x + 1)[1])
    for _ in range(6):
        step(torch.ones(1))
        if len(done) == 3:
            break


def saves_other_weights():
    weight = torch.ones(4)
    compiled(lambda x: (weight.add_(when_compiled(2, 1)), x + 1)[1])(torch.ones(1))
    torch.save({"weight": weight}, os.devnull)


def has_another_dtype():
    compiled(lambda x: when_compiled(x.half(), x + 0))(torch.ones(4))


def serves_from_threads(factor=1.0):
    serve = compiled(lambda x: x * when_compiled(factor, 1.0) + 1)
    serve(torch.zeros(4))

    def request(number):
        time.sleep(random.SystemRandom().random() / 200)
        serve(torch.full((4,), float(number)))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(request, range(12)))


@pytest.mark.parametrize(
    ("program", "step", "detail"),
    [
        (shares_memory, 1, 'the value that is read in `print(f"{state.sum():.1f}")` is 4 in eager, and is 8 when'),
        (raises_only_in_eager, 3, "the call of <lambda> raises IndexError"),
        (stops_early, 4, "the call of <lambda> does not happen in eager, and happens when compiled"),
        (saves_other_weights, 1, "checkpoint['weight'] is off by 0.33 when compiled"),
        (has_another_dtype, 1, "output of <lambda> is float32 in eager, and is float16 when compiled"),
    ],
)
def test_whatever_reaches_the_program_is_followed(compare, program, step, detail):
    found_step, found = parting(compare(program)[0])
    assert (found_step, found[: len(detail)]) == (step, detail)


def test_threads_may_take_their_work_in_any_order(compare):
    numbers, _ = compare(serves_from_threads)
    assert (numbers.is_decided, numbers.divergences) == (True, [])
    assert parting(compare(lambda: serves_from_threads(1.1))[0])[1].startswith("output of <lambda> is off by")


def draws_from_the_system():
    step = compiled(lambda x: x + 1)
    for call in range(1, 5):
        step(torch.full((4,), random.SystemRandom().random() if call == 3 else 1.0))


def prints_the_time():
    compiled(lambda x: x + 1)(torch.ones(1))
    print(torch.tensor(random.SystemRandom().random()).item())


def tips_a_tie_in_bfloat16():
    choose = compiled(lambda x: (x * when_compiled(torch.tensor([1, 1.008]), 1)).bfloat16().add(0).argmax())
    choose(torch.ones(2))


def draws_in_another_order():
    def add_noise(x):
        noise = torch.rand(4, 4)
        return x + when_compiled(noise.t(), noise)

    compiled(add_noise)(torch.ones(4, 4))


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (draws_from_the_system, "it does not repeat itself: args[0] of <lambda> at step 3 (test_program_numbers.py:"),
        (prints_the_time, "it does not repeat itself: the value that is read in `print(torch.tensor("),
        (tips_a_tie_in_bfloat16, "rounding can tip a tie"),
        (draws_in_another_order, "the two sides have drawn other random numbers"),
        (lambda: torch.ones(1) + 1, "it ran no compiled code"),
    ],
)
def test_what_proves_nothing_is_undecided(compare, program, reason):
    numbers, _ = compare(program)
    assert (numbers.is_decided, numbers.divergences) == (False, [])
    assert reason in numbers.detail


@pytest.mark.parametrize("size", [17, 1021, 5000, 3_000_000])
def test_sketches_are_as_far_apart_as_their_tensors(size):
    torch.manual_seed(size)
    values, everywhere, in_one = torch.randn(size), torch.randn(size) / 100, torch.zeros(size)
    in_one[-1] = 1
    for change in (everywhere, in_one):
        apart = torch.dist(*(torch.tensor(summarize(each).sketch) for each in (values, values + change)))
        assert 0.4 < apart / change.norm() < 2

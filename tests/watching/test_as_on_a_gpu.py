"""The ways in which a GPU differs for the watcher, each acted out on a CPU. None of this has run on a GPU."""

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program(watch, programs):
    outcome, _ = watch(f"python {programs / 'as_on_a_gpu.py'}", free_seconds=1e6)
    assert outcome.program.exit_code == 0, outcome.detail
    return outcome.program


def function(program, name):
    return next(each for each in program.functions if each.function == name)


def details(program, name):
    return [each.detail for each in program.findings if each.function == name]


def test_only_the_planted_fault_is_found_and_it_is_found_in_little_memory(program):
    [wrong] = [each for each in program.findings if each.kind in ("mismatch", "error", "own_fault")]
    assert wrong.function == "wrong_in_little_memory"
    # The replay fits too if the heap has room left over, and it names the weight as an argument.
    assert wrong.detail.startswith(("weight.grad is off by 0.1", "args[1].grad is off by 0.1"))
    assert function(program, "right_in_little_memory").checked_gradients == 1


def test_a_cuda_graph_may_overwrite_old_gradients_and_its_recording_is_no_compile(program):
    found = function(program, "zeroes_its_gradients_late")
    assert (found.checked_calls, found.checked_gradients, found.last_compile_call) == (4, 4, 1)
    assert details(program, "zeroes_its_gradients_late") == []


def test_a_thread_that_waits_for_the_backward_pass_does_not_hold_up_a_replay(program):
    assert details(program, "beside_a_waiting_thread") == []


def test_an_overflow_in_eager_alone_is_no_mismatch_even_without_float64(program):
    assert "eager overflows where the compiled code does not" in details(program, "overflows_in_eager_alone")[0]


def test_a_graph_with_a_triton_kernel_is_checked(program):
    found = function(program, "launches_a_kernel")
    assert (found.checked_calls, found.graph_breaks) == (1, 0), details(program, "launches_a_kernel")


def test_several_draws_of_philox_in_one_graph_are_imitated(watch, programs):
    outcome, _ = watch(f"python {programs / 'with_philox.py'}", free_seconds=1e6)
    found = function(outcome.program, "draws_three_times")
    assert (outcome.status, found.checked_calls, found.checked_gradients) == ("pass", 3, 3), outcome.detail

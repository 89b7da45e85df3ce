"""The status of a program that fails, is stopped, or gives nothing to check."""

import signal

import pytest

LOOP = """
import itertools, os, sys, torch
double = torch.compile(lambda x: 2 * x, backend=BACKEND)
for step in itertools.count():
    double(torch.ones(2))
    if step == 2:
        ENDING
"""


def loop(ending="pass", backend="'eager'"):
    return ["python", "-c", LOOP.replace("ENDING", ending).replace("BACKEND", backend)]


@pytest.mark.parametrize(
    ("command", "status", "detail"),
    [
        ("true", "inconclusive", "could not get into it"),
        ("python -I -c 'print(1)'", "inconclusive", "could not get into it"),
        ("python -c 'print(1)'", "inconclusive", "it never imported torch"),
        ("echo out of data >&2; exit 7", "eager_error", "exited with status 7. Its last output:\nout of data"),
        (["no-such-program"], "eager_error", "no-such-program: No such file"),
        ("kill -TERM $$", "inconclusive", "it was stopped with SIGTERM"),
    ],
)
def test_without_torch(watch, command, status, detail):
    outcome, _ = watch(command)
    assert (outcome.status, detail in outcome.detail) == (status, True), outcome.detail


def test_the_programs_own_sitecustomize_still_runs(watch, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import builtins; builtins.MARK = 'ran'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    _, folder = watch("python -c 'print(MARK)' > output")
    assert (folder / "output").read_text() == "ran\n"


def test_max_seconds_stops_what_a_shell_has_started(watch):
    outcome, _ = watch("sleep 600; sleep 600", max_seconds=0.2)
    assert (outcome.status, outcome.program.is_complete, outcome.program.run_s) == ("inconclusive", False, None)


@pytest.mark.slow
def test_max_calls_stops_an_endless_program_and_sampling_goes_on_until_then(watch):
    outcome, _ = watch(loop(), max_calls=20_000, free_seconds=0)
    assert (outcome.status, outcome.program.compiled_calls, outcome.program.is_complete) == ("pass", 20_000, True)
    assert 3 < outcome.program.checked_calls < 2_000


CHANGES_A_RESULT = """
import torch
result = torch.compile(lambda x: (2 * x).unsqueeze_(0), backend="aot_eager")(torch.ones(2, requires_grad=True))
result /= 4
"""


@pytest.mark.slow
def test_a_result_that_only_eager_lets_the_program_change_is_the_compilers_error(watch):
    outcome, _ = watch(["python", "-c", CHANGES_A_RESULT])
    assert outcome.status == "error"
    assert outcome.detail.startswith("call 1 of <lambda>: changing its result in place, which eager allows, raises")


FLATTENS_A_RESULT = """
import torch
transposing = lambda graph, inputs: lambda x: [graph(x)[0].t().contiguous().t()]
torch.compile(lambda x: 2 * x, backend=transposing)(torch.ones(2, 3)).view(-1)
"""


@pytest.mark.slow
def test_a_result_that_is_contiguous_only_in_eager_is_the_compilers_error(watch):
    outcome, _ = watch(["python", "-c", FLATTENS_A_RESULT])
    assert outcome.status == "error"
    assert outcome.detail.startswith("call 1 of <lambda>: using its result as a contiguous tensor, which eager allows")


SAVES_ON_SIGTERM = """
import itertools, signal, torch
from torch.utils.data import DataLoader
asked = []
signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
double = torch.compile(lambda x: 2 * x, backend="eager")
for batch in itertools.cycle(DataLoader(torch.ones(10_000, 2), num_workers=1)):
    double(batch)
    if asked:
        torch.save(double(batch), "checkpoint.pt")
        break
"""


@pytest.mark.slow
def test_at_max_calls_a_program_can_still_save_its_checkpoint(watch):
    outcome, folder = watch(["sh", "-c", 'python -c "$0"; true', SAVES_ON_SIGTERM], max_calls=5)
    assert (outcome.status, outcome.program.compiled_calls, (folder / "checkpoint.pt").exists()) == ("pass", 5, True)


FULL_DISK = """
import os, resource, sys, torch
calls = iter(range(1, 99))
def backend(graph, inputs):
    return lambda x: [graph(x)[0] + (next(calls) == 5)]
double, limits = torch.compile(lambda x: 2 * x, backend=backend), resource.getrlimit(resource.RLIMIT_FSIZE)
for call in range(1, 6):
    if call == 5:  # the limit falls inside the next event, as the end of a disk does
        [events] = [each for each in os.scandir("logs") if each.name.endswith(".jsonl")]
        resource.setrlimit(resource.RLIMIT_FSIZE, (events.stat().st_size + 10, limits[1]))
    double(torch.ones(2))
if sys.argv[1] == "freed":
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("afterwards", "status", "detail"), [("freed", "mismatch", "call 5 of"), ("full", "inconclusive", "on a full disk")]
)
def test_a_wrong_call_on_a_full_disk_is_never_a_pass(watch, afterwards, status, detail):
    outcome, _ = watch(["python", "-c", FULL_DISK, afterwards])
    assert (outcome.status, detail in outcome.detail) == (status, True), outcome.detail


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hidden", "detail"),
    [
        ("model(x)", "Linear was not checked, because it is called inside torch's profiler. Call it once outside"),
        ("loss.backward()", "the gradients of Linear were not checked, because it is called inside torch's profiler"),
    ],
)
def test_a_checked_helper_does_not_make_an_unchecked_model_pass(watch, hidden, detail):
    source = f"""
import torch
x, model = torch.ones(2), torch.compile(torch.nn.Linear(2, 2), backend="aot_eager")
torch.compile(lambda x: x + 1, backend="eager")(x)
loss = model(x).sum() if {"loss" in hidden} else None
with torch.profiler.profile():
    {hidden}
"""
    outcome, _ = watch(["python", "-c", source])
    assert (outcome.status, outcome.detail.startswith(detail)) == ("inconclusive", True), outcome.detail


@pytest.mark.slow
def test_what_was_seen_before_a_kill_is_kept(watch):
    outcome, _ = watch(loop("os.kill(os.getpid(), 9)"))
    assert (outcome.status, outcome.program.exit_code, outcome.program.checked_calls) == ("crash", -signal.SIGKILL, 3)


@pytest.mark.slow
def test_a_kill_during_a_check_points_to_memory_and_not_to_the_compiler(watch):
    sabotage = "import compilewatch.engine.replay.recording as ours\n"
    sabotage += "ours.Recording.replay = lambda *_, **__: os.kill(os.getpid(), 9)\n"
    command = loop("sys.exit(0)")
    command[-1] = command[-1].replace("for step", sabotage + "for step")
    outcome, _ = watch(command)
    assert (outcome.status, "may have run out of memory" in outcome.detail) == ("inconclusive", True), outcome.detail


@pytest.mark.slow
def test_a_fault_of_ours_leaves_the_program_running_and_is_not_a_pass(watch):
    sabotage = "import compilewatch.engine.replay.recording as ours; ours.Recording.replay = None\n"
    command = loop("sys.exit(0)")
    command[-1] = command[-1].replace("for step", sabotage + "for step")
    outcome, _ = watch(command)
    assert (outcome.status, outcome.program.exit_code, outcome.program.compiled_calls) == ("inconclusive", 0, 3)
    assert "compilewatch itself failed" in outcome.detail


@pytest.mark.slow
def test_a_check_frees_its_copies_at_once(watch):
    source = """
import gc, torch
layer = torch.compile(torch.nn.Linear(2, 2), backend="aot_eager")
for step in range(6):
    layer(torch.ones(2)).sum().backward()
    if step == 1:
        gc.collect(), gc.disable()
    if step >= 1:
        print(sum(type(each) is torch.nn.Parameter for each in gc.get_objects()), file=open("counts", "a"), flush=True)
"""
    outcome, folder = watch(["python", "-c", source], free_seconds=1e6)
    # The layer's two parameters, and the small copy of the call that compiled, which a saved call may need.
    assert (outcome.program.checked_calls, set((folder / "counts").read_text().split())) == (6, {"4"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "status", "detail"),
    [
        ("functools.wraps(once := torch.compile(double))(lambda x: once(x))", "error", "double: torch.compile itself"),
        ("'no function'", "eager_error", "the program exited with status 1"),
    ],
)
def test_torch_compile_itself_raises(watch, target, status, detail):
    program = f"import functools, torch\ndef double(x): return 2 * x\ntorch.compile({target})"
    outcome, _ = watch(["python", "-c", program])
    assert (outcome.status, outcome.detail[: len(detail)]) == (status, detail)


DIES_AS_IN_EAGER = """
import sys, torch
seen = []

@torch.compile(backend="eager")
def look_up(x, index):
    seen.append(1)
    return x[index]

try:
    look_up(torch.ones(2), torch.tensor([5]))
except IndexError as error:
    ENDING
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["raise error", "sys.exit(str(error))"])
def test_a_lost_side_effect_does_not_count_if_the_program_dies_of_its_own_error(watch, tmp_path, ending):
    (script := tmp_path / "serve.py").write_text(DIES_AS_IN_EAGER.replace("ENDING", ending))
    assert watch(["python", str(script)])[0].status == "eager_error"

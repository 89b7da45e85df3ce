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


@pytest.mark.slow
def test_what_was_seen_before_a_kill_is_kept(watch):
    outcome, _ = watch(loop("os.kill(os.getpid(), 9)"))
    assert (outcome.status, outcome.program.exit_code, outcome.program.checked_calls) == ("crash", -signal.SIGKILL, 3)


@pytest.mark.slow
def test_a_fault_of_ours_leaves_the_program_running_and_is_not_a_pass(watch):
    sabotage = "import compilewatch.engine.watch.watcher as ours; ours.CallCheck = None\n"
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
    assert (outcome.program.checked_calls, set((folder / "counts").read_text().split())) == (6, {"2"})

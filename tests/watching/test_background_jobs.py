"""A job that a launcher puts in the background runs as it would unwatched."""

import subprocess

import pytest
from measuring import COMMAND
from services import until

from compilewatch.watching.outcome import read_end

JOB = "(touch started; while [ ! -e go ]; do sleep 0.05; done; echo late; echo later >&2; touch ended) &"


def test_its_output_arrives_after_watch_has_exited(tmp_path):
    with (tmp_path / "errors").open("wb") as errors:
        command = [COMMAND, "watch", "--", "sh", "-c", f"echo early; {JOB}"]
        watch = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=errors)
    try:
        watch.wait(60)
    finally:
        (tmp_path / "go").touch()
    assert watch.communicate(timeout=30)[0] == b"early\nlate\n"  # and the pipe closes when the job ends
    until(lambda: (tmp_path / "errors").read_text().endswith("later\n"))
    assert (tmp_path / "ended").exists()
    [folder] = tmp_path.glob(".compilewatch/artifacts/*/*-watch")
    assert "sh" in read_end(folder).left_running


def test_it_survives_a_kill_of_watch(tmp_path):
    command = [COMMAND, "watch", "--", "sh", "-c", f"{JOB} wait"]
    watch = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    try:
        until((tmp_path / "started").exists)
        watch.kill()
        watch.wait()
    finally:
        (tmp_path / "go").touch()
    assert watch.communicate(timeout=30)[0] == b"late\nlater\n"


def test_a_program_still_finds_its_pipe_broken(tmp_path):
    done = subprocess.run(
        f"{COMMAND} watch -- yes | head -1", shell=True, cwd=tmp_path, capture_output=True, timeout=60
    )
    assert done.stdout == b"y\n"


@pytest.mark.parametrize("command", ["true", "sleep 0.3 &"])
def test_what_ends_with_the_program_is_not_left_running(watch, command):
    assert read_end(watch(command)[1] / "logs").left_running == []


def test_a_limit_waits_for_the_program_that_a_shell_has_started(watch):
    saves = "trap 'sleep 0.5; touch saved; exit' TERM; while :; do sleep 0.05; done"
    _, folder = watch(f'sh -c "{saves}"; true', max_seconds=0.5)
    assert (folder / "saved").exists()

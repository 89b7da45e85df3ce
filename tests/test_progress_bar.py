"""Slow work shows its progress. With a delay of 0, all work counts as slow."""

import os
import pty
import re
import subprocess
import sys

import pytest

from compilewatch import progress_bar

# The work goes on until its standard input is closed.
HALF_DONE = """
import sys
from compilewatch.progress_bar import Work, working
Work.status = lambda self, status=Work.status: self.reach(5) or status(self)
with working("Reading [a].csv", 10):
    sys.stdin.read()
    print("a [note]", file=sys.stderr)
"""


def shown(reader, writer):
    variables = os.environ | {progress_bar.DELAY_VARIABLE: "0", "TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        [sys.executable, "-c", HALF_DONE], stdin=subprocess.PIPE, stderr=writer, env=variables
    ) as run:
        os.close(writer)
        text = b""
        for awaited in (b"50%", b"a [note]"):
            while awaited not in text:
                text += (more := os.read(reader, 4096))
                assert more, text
            run.stdin.close()
    os.close(reader)
    return text.decode(errors="replace")


def test_a_log_gets_plain_lines():
    assert re.fullmatch(r"(  Reading \[a\].csv: 50%, [\w .]+\n)+a \[note\]\n?", shown(*os.pipe()))


def test_a_terminal_gets_a_bar():
    assert re.search(r"Reading \[a\].csv .*\u2501.* 50%", shown(*pty.openpty()))


def test_the_time_left_follows_the_pace_so_far(monkeypatch):
    work = progress_bar.Work("Reading", 100, started=0)
    monkeypatch.setattr(progress_bar.time, "monotonic", lambda: 60)
    assert work.status() == "60 s so far"
    work.reach(25)
    assert work.status() == "25%, about 3 min left"


def test_quick_work_shows_nothing_and_an_error_leaves_nothing_behind(capsys):
    with pytest.raises(KeyError), progress_bar.working("Importing"):
        next(unfinished := progress_bar.counting("Reading", [1, 2], 2))
        raise KeyError
    assert (progress_bar._active, capsys.readouterr().err) == ([], "")
    unfinished.close()

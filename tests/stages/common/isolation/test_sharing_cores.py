"""How cases that run at once share the machine."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

JOB = """
import json, os, pathlib, sys, time
from compilewatch.contract.config import Config
from compilewatch.contract.job import Job
from compilewatch.stages.isolation import placement
folder = pathlib.Path(sys.argv[1])
places = dict.fromkeys(["output", "artifacts", "scratch", "toolchain", "locks"], folder)
job = Job(stage="accuracy", cases=[], device="cpu", config=Config(threads=2, jobs=2), **places)
"""
WITHOUT_SPINNING = """
import threading, torch
from compilewatch.engine.process import threads
placement.set_threads(job)
x = torch.randn(1_000_003)
with threads.use_all():
    expected = x.sum()
with threads.fair_share():
    with threads.use_all_without_spinning():
        inside, total = torch.get_num_threads(), x.sum()
    after = torch.get_num_threads()
for helper in threading.enumerate()[1:]:
    helper.join()
print(json.dumps([inside, after, total.equal(expected)]))
"""
TWO_TIMED_SECTIONS = """
from compilewatch.engine.process import device_lock
def say(text):
    os.write(1, f"{text}\\n".encode())
    time.sleep(0.5)
name = str(os.fork())
with placement.sharing_device(job):
    (folder / name).touch()
    while len(list(folder.glob("[0-9]*"))) < 2:
        time.sleep(0.01)
    with device_lock.exclusive(then_queue=True):
        say("timed")
    say("untimed")
"""


def output_of(script, folder):
    return subprocess.check_output([sys.executable, "-c", JOB + script, folder], text=True, timeout=120)


def test_threads_that_do_not_spin_give_the_same_numbers_and_leave_nothing_behind(tmp_path):
    assert json.loads(output_of(WITHOUT_SPINNING, tmp_path)) == [2, 1, True]


def test_timed_work_that_is_waiting_goes_before_the_untimed_rest_of_a_case(tmp_path):
    assert output_of(TWO_TIMED_SECTIONS, tmp_path).split() == ["timed", "timed", "untimed", "untimed"]

"""check.py gives every part its turn, whatever the others do."""

import importlib.util
import sys
import time
import types
from pathlib import Path

PARTS = {
    "hangs": "import time\ndef test_it(): time.sleep(1000)",
    "dies": "import os\ndef test_it(): os._exit(3)",
    "fails": "def test_it(): assert 6 * 9 == 42",
    "passes": "def test_it(): pass",
}


def test_a_part_that_hangs_dies_or_fails_hides_no_other(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "run", types.SimpleNamespace(KIT=tmp_path))
    monkeypatch.setenv("PYTHONPATH", "")
    spec = importlib.util.spec_from_file_location("check", Path(__file__).with_name("check.py"))
    spec.loader.exec_module(check := importlib.util.module_from_spec(spec))
    call, turns = check.call, []

    def call_without_waiting(command, seconds, *rest):
        """The hanging part's time is up at once, and in its second turn, the whole command's."""
        turns.append(seconds)
        if len(turns) > len(PARTS):
            monkeypatch.setattr(check, "MIN_SECONDS_TO_START", 1e9)
        return call(command, 0.01 if "test_hangs.py" in command else seconds, *rest)

    monkeypatch.setattr(check, "call", call_without_waiting)
    for name, source in PARTS.items():
        (tmp_path / f"test_{name}.py").write_text(f"from pytest import mark\npytestmark = mark.cuda\n{source}")
    (tmp_path / "unreadable-cuda.xml").write_text("<cut")
    parts = {name: {"tests": f"test_{name}.py"} for name in ["unreadable", *PARTS]}
    results = check.take_turns(parts, "cuda", tmp_path, time.monotonic() + 1000, lambda: None)
    assert [word for word, _, _ in results.values()] == ["WRONG", "unfinished", "WRONG", "WRONG", "right"]
    assert turns[:4] == [check.FIRST_TURN_SECONDS] * 4 and turns[4] > turns[0]
    assert "6 * 9" in (tmp_path / "fails-cuda.log").read_text()
    assert "ParseError" in (tmp_path / "unreadable-cuda.log").read_text()

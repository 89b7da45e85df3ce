"""Our own exceptions never reach a watched program, and its own always do."""

import pytest

from compilewatch.engine.replay.containment import SignalHandlerError
from compilewatch.engine.watch.process_log import ProcessLog
from compilewatch.engine.watch.reporter import _OwnFaults


def test_what_a_signal_handler_raises_gets_through_nested_checks(tmp_path):
    log = ProcessLog(str(tmp_path), [])
    with pytest.raises(TimeoutError), _OwnFaults(log), _OwnFaults(log):
        raise SignalHandlerError from TimeoutError()

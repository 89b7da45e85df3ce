"""Find out what the program's other threads are doing, since a replay borrows things that they may be using."""

import sys
import threading
import traceback
from types import FrameType

from compilewatch.engine.internals.autograd import waits_for_backward_pass
from compilewatch.engine.origins import Origin, origin_of_file


def frames_of_other_threads() -> list[FrameType]:
    """Return the frames of the threads that may go on running while this one does."""
    tops = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
    return [frame for top in tops if not waits_for_backward_pass(top) for frame, _ in traceback.walk_stack(top)]


def another_thread_runs_users_code() -> bool:
    return any(origin_of_file(frame.f_code.co_filename) is Origin.USER for frame in frames_of_other_threads())

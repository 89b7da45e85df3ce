"""Pass a watched program's output on to where it would have gone unwatched, and keep the end of it."""

import os
import select
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

_KEPT_BYTES = 1 << 16
# Waits in the background until its standard error, a pipe from us, closes. Then it copies its input to its output.
_SUCCESSOR = "exec 3<&0; { read -r _ <&2; exec cat <&3 2>/dev/null; } &"


@dataclass(frozen=True)
class _Route:
    """Where the output of one pipe goes."""

    destination: int
    successor: int  # closing this descriptor makes the successor take over


class OutputRelay:
    """Gives the program a pipe for each output stream, and copies from it. A terminal is given to it as it is.

    A job that the program puts in the background may write long after this process has ended, and it would die if
    nobody read its pipe. So each pipe has a successor: a `cat` that takes over when we stop, even if we are killed,
    and that ends with the last writer.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.streams: list[int | None] = [None, None]  # for the program's stdout and stderr
        self._environment = {**environment, "PATH": os.pathsep.join([os.defpath, environment.get("PATH", "")])}
        self._routes: dict[int, _Route] = {}  # by the end of the pipe that we read
        self._tail = b""

    def __enter__(self) -> "OutputRelay":
        for number in (1, 2):
            if number == 2 and os.path.sameopenfile(1, 2):
                self.streams[1] = self.streams[0]  # one pipe keeps the order of the lines
            elif not os.isatty(number):
                pipe, self.streams[number - 1] = os.pipe()
                self._routes[pipe] = _Route(number, self._start_successor(pipe, number))
        return self

    def __exit__(self, *_: object) -> None:
        for stream in set(filter(None, self.streams)):
            os.close(stream)
        for pipe in list(self._routes):
            self._hand_over(pipe)

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace").strip()

    def pass_on(self, seconds: float, *interruptions: int) -> bool:
        """Wait up to `seconds` for output, and return whether there was any.

        The wait also ends when one of the descriptors in `interruptions` can be read.
        """
        readable = select.select([*self._routes, *interruptions], [], [], seconds)[0]
        ready = [pipe for pipe in readable if pipe in self._routes]
        for pipe in ready:
            unwritten, destination = os.read(pipe, 1 << 16), self._routes[pipe].destination
            self._tail = (self._tail + unwritten)[-_KEPT_BYTES:]
            try:
                while unwritten:
                    select.select([], [destination], [])
                    unwritten = unwritten[os.write(destination, unwritten) :]
            except OSError:  # as after `| head`; the successor fails too, and the program then finds its pipe broken
                self._hand_over(pipe)
        return bool(ready)

    def _start_successor(self, pipe: int, destination: int) -> int:
        their_end, our_end = os.pipe()
        command, environment = ["sh", "-c", _SUCCESSOR], self._environment
        subprocess.run(command, stdin=pipe, stdout=destination, stderr=their_end, env=environment, process_group=0)
        os.close(their_end)
        return our_end

    def _hand_over(self, pipe: int) -> None:
        os.close(self._routes.pop(pipe).successor)
        os.close(pipe)

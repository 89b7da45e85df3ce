"""Time what a compiled function runs outside its graphs, and charge it to the break that left the graph."""

import time

Line = tuple[str | None, int | None]


class BreakClock:
    """Follows one call."""

    def __init__(self) -> None:
        self.seconds: dict[Line | None, float] = {}  # None has the time that follows no break
        self._left: tuple[Line | None, float] | None = None

    def start(self, at: Line | None = None) -> None:
        self._left = at, time.perf_counter()

    def stop(self) -> None:
        if self._left:
            (at, since), self._left = self._left, None
            self.seconds[at] = self.seconds.get(at, 0) + time.perf_counter() - since

"""Give a new run its place in the order of a home's runs, whatever the clock says.

Runs are sorted by `ordered_at`, and then by id. That is usually the run's start. But a clock can be wrong, and a run
that sorts too early makes a new failure look like a fix. So a run's first record may give a later `ordered_at`.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, BaseModel
from pydantic_core import from_json

from compilewatch.contract.home import Home

_STEP = timedelta(milliseconds=1)
_HEAD_BYTES = 400  # the times come before the plan, which can be megabytes long
_CLOCK_TOLERANCE = timedelta(minutes=5)  # between two machines whose clocks are both good enough


class _Times(BaseModel):
    started_at: AwareDatetime
    ordered_at: AwareDatetime | None = None


@dataclass(frozen=True, order=True)
class _Place:
    ordered_at: datetime
    started_at: datetime


def is_in_future(moment: datetime) -> bool:
    return moment > datetime.now(UTC) + _CLOCK_TOLERANCE


class RunOrder:
    """The order of a home's runs. Retracted runs are in it too, since they may be put back."""

    def __init__(self, home: Home) -> None:
        paths = [*home.journals.glob("*.jsonl"), *home.retracted.glob("*/*.jsonl")]
        self._places = sorted(place for path in paths if (place := _place_of(path)))
        self._now = datetime.now(UTC)
        self._follows_clock = all(each.ordered_at == each.started_at <= self._now for each in self._places)

    def after_all(self, started_at: datetime) -> datetime | None:
        """Return the `ordered_at` of a run that starts now in this home, or None if its start will do."""
        if self._places and started_at <= self._places[-1].ordered_at:
            return self._places[-1].ordered_at + _STEP
        return None

    def by_date(self, started_at: datetime, *, prefer_late: bool) -> datetime | None:
        """Return the `ordered_at` of a run that was measured elsewhere, or None if its start will do.

        It goes where the fewest of the runs' dates contradict its own. A date in the future is known to be wrong, and
        does not count. Among places that are equally good, `prefer_late` chooses the last, and otherwise the first.
        """
        if self._follows_clock:
            return None
        previous, contradictions, fewest = None, 0, 0  # counted relative to the place before all runs
        for place in self._places:  # moving past a run with a later date adds one, and past an earlier one removes one
            if place.started_at <= self._now:
                contradictions += 1 if place.started_at > started_at else -1
            if contradictions < fewest or (prefer_late and contradictions == fewest):
                previous, fewest = place.ordered_at, contradictions
        if previous is None or previous <= started_at:
            return None
        # The last microsecond of the previous run's millisecond is still before the next run, which `after_all` has put
        # at least a millisecond later. Imported runs that share it are sorted by their ids, which begin with dates.
        return previous.replace(microsecond=previous.microsecond // 1000 * 1000 + 999)


def _place_of(path: Path) -> _Place | None:
    with suppress(OSError, ValueError), path.open("rb") as file:  # publishing reports a damaged journal
        head = file.readline(_HEAD_BYTES)
        if b'"started_at"' not in head:
            head += file.readline()
        times = _Times.model_validate(from_json(head, allow_partial=True))
        return _Place(times.ordered_at or times.started_at, times.started_at)
    return None

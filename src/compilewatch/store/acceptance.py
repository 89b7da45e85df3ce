"""Accept regressions. They stay in the history with the user's note, and `--fail-on` ignores them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from compilewatch.contract.errors import InfrastructureError, UsageError, suggest
from compilewatch.contract.home import Home
from compilewatch.contract.records import AcceptedChange, RegressionAccepted
from compilewatch.store import journal
from compilewatch.store.database import reading, refuse_newer_home
from compilewatch.store.publish import publish

# An id also matches regressions that are already accepted, so that a note can be replaced. A model's name does not.
_NAMED = """
    select episode, coalesce(model, 'environment'), metric
    from regressions
    where
        (episode = $name or (finding = $name and state != 'recovered')
            or (model = $name and track = $track and state = 'open'))
        and metric = coalesce($metric, metric)
    order by model, metric, started_at
"""

_CHANGES = """
    with episodes as (
        select *, lag(began) over in_order as previous_since, lead(first_after) over in_order as next_night
        from staging.episodes
        where direction = 1
        window in_order as (partition by series_id order by first_after)
    ),
    wanted as (from episodes where episode in (select unnest(?)))
    select episode, {
        series_key: hex(series_key), model: model, metric: metric, baseline: baseline, value: wanted.value,
        previous_since: previous_since, since: began, until: greatest(began, max(nights.ordered_at))
    }
    from wanted
    left join staging.points
        on points.series_id = wanted.series_id and coalesce(points.night < least(ended, next_night), true)
    left join staging.nights on points.night = nights.night
    group by episode, series_key, model, metric, baseline, wanted.value, previous_since, began
"""

_WITHOUT_REGRESSION = """
    select accepted_id, concat_ws(' of ', min(metric), min(model)), arg_max(note, accepted_at)
    from acceptances
    group by accepted_id
    having count(episode) = 0
"""


def accept(home: Home, names: list[str], note: str, track: str, metric: str | None) -> list[tuple[str, str, str]]:
    """Accept regressions, and return the id, model and metric of each.

    A name is a model's name, or an `episode` or `finding` id from the `regressions` view.
    """
    if not note.strip():
        raise UsageError("The note is empty. Say why this is accepted, for whoever reads it later.")
    refuse_newer_home(home)
    episodes = []
    with reading(home) as database:
        for name in names:
            found = database.execute(_NAMED, {"name": name, "track": track, "metric": metric}).fetchall()
            if not found:
                sql = "select distinct model from regressions where state = 'open' and track = ? and model != ?"
                models = [model for (model,) in database.execute(sql, [track, name]).fetchall()]
                what = f"open regression of {metric}" if metric else "open regression"
                hint = suggest(name, models) if models else "`compilewatch report` shows those that are open."
                raise UsageError(f"{name!r} has no {what} on track {track}. {hint}")
            episodes += [each for each in found if each not in episodes]
        changes = database.execute(_CHANGES, [[episode for episode, _, _ in episodes]]).fetchall()
    now = datetime.now(UTC)
    records = [
        RegressionAccepted(episode=episode, accepted_at=now, note=note, change=AcceptedChange(**change))
        for episode, change in changes
    ]
    try:
        journal.append(home.notes, *records)
    except OSError as error:
        raise InfrastructureError(f"Cannot write the journal in {home.path}: {error.strerror}.") from error
    publish(home)
    return episodes


@contextmanager
def watching_notes(home: Home, say: Callable[[str], None]) -> Iterator[None]:
    """Tell the user of each note whose regression is gone after the block has changed the history."""
    before = _notes_without_regression(home)
    yield
    for episode, what, note in sorted(_notes_without_regression(home) - before):
        say(
            f"The accepted regression {episode}{f' ({what})' if what else ''} is no longer in the history. "
            f"Its note is kept in the view `acceptances`: {note}"
        )


def _notes_without_regression(home: Home) -> set[tuple[str, str, str]]:
    if not home.notes.exists():
        return set()
    with reading(home) as database:
        return set(database.execute(_WITHOUT_REGRESSION).fetchall())

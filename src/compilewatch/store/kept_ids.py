"""Keep the ids of series, episodes and findings the same from one database to the next.

Each id is a hash, so a rebuild arrives at it again. There are three exceptions: a series that an earlier release
numbered, two series with the same hash, and an episode whose first bad run has changed through an import or a
retraction. Those ids are in staging.kept_ids, and in a file of the journal's folder.
"""

import json
from contextlib import suppress
from pathlib import Path

from duckdb import DuckDBPyConnection
from pydantic import TypeAdapter

from compilewatch.contract.home import Home
from compilewatch.store import journal

_IDS = TypeAdapter(list[tuple[str, str, str]])
# These run on the databases of earlier releases too, whose nights have no `ordered_at`. It is never before the start.
_PUBLISHED = {
    "published_series": "select hex(series_key) as series_key, series_id from staging.series",
    "published_episodes": """
        with places as (select night, greatest(*columns('^(started|ordered)_at$')) as place from staging.nights)
        select
            episode, finding, hex(series_key) as series_key, direction, baseline, value,
            first.place as began, coalesce(last.place, 'infinity') as ended_at
        from staging.episodes
        inner join places as first on first_after = first.night
        left join places as last on ended = last.night
    """,
}


def note_published(database: DuckDBPyConnection, folder: Path) -> None:
    """Write down the ids that a database has, before it is changed or replaced. `folder` takes temporary files."""
    for name, sql in _PUBLISHED.items():
        database.sql(sql).write_parquet(str(folder / "draft.parquet"))
        (folder / "draft.parquet").replace(folder / f"{name}.parquet")


def load(database: DuckDBPyConnection, home: Home, folder: Path) -> None:
    """Fill the temp tables that the scripts in updates/ take: `saved_ids`, and those of `note_published`."""
    for name, sql in _PUBLISHED.items():
        if (path := folder / f"{name}.parquet").exists():
            database.execute(f"create temp table {name} as from read_parquet(?)", [str(path)])
        else:
            database.execute(f"create temp table {name} as {sql}")
    database.execute(
        "create temp table saved_ids as select each[1] as kind, each[2] as derived, each[3] as id "
        "from unnest(?::json::varchar[][]) as saved (each)",
        [json.dumps(_saved(home))],
    )


def save(database: DuckDBPyConnection, home: Home) -> None:
    ids = database.execute("select kind, derived, id from staging.kept_ids order by all").fetchall()
    if ids != _saved(home):
        journal.replace(home.kept_ids, [json.dumps(ids)])


def _saved(home: Home) -> list[tuple[str, str, str]]:
    with suppress(FileNotFoundError, ValueError):  # `save` writes it again, from the database
        ids = _IDS.validate_json(home.kept_ids.read_bytes())
        return [(kind, derived, each) for kind, derived, each in ids if kind != "series" or each.isdecimal()]
    return []

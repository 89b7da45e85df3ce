"""Run the scripts in sql/updates/, which turn raw records into history and verdicts. They hold all the logic."""

from duckdb import DuckDBPyConnection

from compilewatch.store import schema

_CASES_AT_ONCE = 200_000  # planned cases of any stage, which bounds the memory that a batch needs

# The oldest runs of one track that have not been judged, numbered as nights.
_NEXT_BATCH = """
    create or replace temp table batch as
    with waiting as (
        from runs anti join staging.nights using (run_id)
        where experiment is null
        qualify track = min(track) over ()
    ),
    sizes as (
        select run_id, count(*) as size from raw.planned semi join waiting using (run_id) group by run_id
    )
    select
        ((select coalesce(max(night), 0) from staging.nights) + row_number() over oldest_first)::integer as night,
        waiting.*,
        given.config -> 'regressions' -> 'min_change' as min_change
    from waiting
    inner join raw.runs as given using (run_id)
    left join sizes using (run_id)
    window oldest_first as (order by waiting.started_at, run_id)
    qualify coalesce(sum(size) over oldest_first, 0) - coalesce(size, 0) < ?
"""


def digest(database: DuckDBPyConnection, run_ids: list[str]) -> None:
    """Call after records of these runs were added to the raw tables."""
    database.execute("create or replace temp table touched as select unnest(?::varchar[]) as run_id", [run_ids])
    database.execute(_scripts("1_load"))


def judge(database: DuckDBPyConnection) -> None:
    """Judge the runs that wait for it, each in the light of the earlier runs of its track."""
    waiting = "from runs anti join staging.nights using (run_id) where experiment is null limit 1"
    while database.execute(waiting).fetchall():
        database.begin()
        database.execute(_NEXT_BATCH, [_CASES_AT_ONCE])
        database.execute("insert into staging.nights select night, run_id, track, started_at from batch order by night")
        database.execute(_scripts("2_batch"))
        database.commit()
        each_night = database.extract_statements(_scripts("3_night"))
        for (night,) in database.execute("select night from batch order by night").fetchall():
            database.begin()
            database.execute("set variable night = ?::integer", [night])
            for statement in each_night:
                database.execute(statement)
            database.commit()
        database.execute(_scripts("4_explain"))


def _scripts(folder: str) -> str:
    return "\n".join(path.read_text() for path in sorted((schema.SQL / "updates" / folder).glob("*.sql")))

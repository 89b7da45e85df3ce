-- Takes over the ids that were published before, so that the runs that are judged now get the same.
-- Takes: `published_series`, from the database as it was, and `saved_ids`, from the journal's folder.
-- Yields: rows of staging.kept_ids. If the two disagree, the database wins, since it is what the user has seen.
insert into staging.kept_ids
select
    'series' as kind,
    series_key as derived,
    series_id::varchar as id
from published_series
where
    series_id != hashed_series_id(series_key, 0)
    and series_key not in (select kept_ids.derived from staging.kept_ids);

insert into staging.kept_ids
select * from saved_ids
anti join staging.kept_ids using (kind, derived)
anti join (from staging.kept_ids where kind = 'series') as taken using (kind, id);

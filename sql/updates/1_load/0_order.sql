-- Places each new run by its start, unless its journal gives it another place.
-- Takes: raw.runs.
-- Yields: its column `ordered_at`.
update raw.runs set ordered_at = started_at
where ordered_at is null;

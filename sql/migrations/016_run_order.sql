-- Runs are sorted by `ordered_at` and then by id, never by `started_at`, which a wrong clock may have given.
alter table raw.runs add column ordered_at timestamptz;
alter table staging.nights add column ordered_at timestamptz;

-- Takes a series' key, and how many of its ids were taken by other series. Returns an id, which survives a rebuild.
-- It is at least 100,000,000, so it is never one of the serial numbers that earlier releases gave.
create or replace macro hashed_series_id(series_key, attempt) as (
    100000000 + md5_number_lower(series_key || attempt) % 2000000000
)::integer;

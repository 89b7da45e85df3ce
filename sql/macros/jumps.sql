-- How far each element of a list is from the one `lag` places on.
create or replace macro jumps(xs, lag) as (
    [abs(pair[1] - pair[2]) for pair in list_zip(xs, list_slice(xs, lag + 1, -1), true)]
);

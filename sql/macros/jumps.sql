-- How far each element of a list is from the one `lag` places on.
create or replace macro jumps(xs, lag) as (
    list_transform(xs[lag + 1:], lambda x, i: abs(x - xs[i]))
);

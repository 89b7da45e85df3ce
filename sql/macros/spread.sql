-- The standard deviation that a list of jumps implies, given their median. Steps and outliers are clipped.
create or replace macro spread(sizes, usual) as (0.9 * list_avg([least(size, 3.5 * usual) for size in sizes]));

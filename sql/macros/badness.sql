-- A value on the scale on which it is judged: higher is worse, and noisy metrics are logarithms.
-- The floor keeps an error or a peak of 0 on that scale.
create or replace macro badness(value, kind, worse, min_amount) as (
    worse * case when kind = 'exact' then value else ln(greatest(value, min_amount / 10, 1e-12)) end
);

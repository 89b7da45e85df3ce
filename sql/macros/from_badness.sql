-- The inverse of badness.
create or replace macro from_badness(x, kind, worse) as (
    case when kind = 'exact' then worse * x + 0 else exp(worse * x) end
);

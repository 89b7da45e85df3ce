-- The inverse of badness.
create or replace macro from_badness(x, kind, worse) as (if(kind = 'exact', worse * x + 0, exp(worse * x)));

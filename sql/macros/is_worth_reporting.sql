-- Takes two scores and their metric's settings. Returns whether they differ by the smallest change and amount.
create or replace macro is_worth_reporting(baseline, level, kind, worse, min_change, min_amount) as (
    abs(from_score(level, kind, worse) - from_score(baseline, kind, worse)) >= min_amount
    and abs(level - baseline) >= case when kind = 'exact' then min_change * abs(baseline) else ln(1 + min_change) end
);

-- Takes two scores and their metric's settings. Returns whether they are far enough apart to report.
-- `min_amount` is in the metric's own unit, and `min_change` is a fraction of the baseline.
create or replace macro is_worth_reporting(baseline, level, kind, worse, min_change, min_amount) as (
    abs(from_score(level, kind, worse) - from_score(baseline, kind, worse)) >= min_amount
    and case
        when kind = 'exact' then abs(level - baseline) >= min_change * abs(baseline)
        -- These scores are logarithms, so their difference stands for a ratio.
        else abs(level - baseline) >= ln(1 + min_change)
    end
);

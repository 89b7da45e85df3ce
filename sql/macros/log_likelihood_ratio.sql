-- Takes points and a shift, both in sigmas from the baseline, and a discount from 0 to 1.
-- Returns the evidence for the shift: how much better the shifted level explains the points than the baseline does.
-- Each point's share is capped, so that one spike cannot decide alone.
create or replace macro log_likelihood_ratio(zs, shift, discount) as (
    list_sum([least(discount * (t_log_density(z - shift) - t_log_density(z)), $max_point_evidence) for z in zs])
);

-- Takes a distance in sigmas. Returns the logarithm of how likely noise is to put a point there, apart from a constant.
-- This is Student's t, which expects more outliers than a normal distribution does.
create or replace macro t_log_density(z) as (
    -($t_freedom + 1) / 2 * ln($t_freedom + z * z)
);

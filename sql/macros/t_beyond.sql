-- The value that Student's t exceeds with probability p, for p up to 0.05. From 4 degrees of freedom on it is at most
-- 10% too large, and from 8 on within 1%.
create or replace macro t_beyond(p, freedom) as (
    sqrt(freedom * (exp(z_beyond(p) ** 2 * (freedom - 1.5) / (freedom - 1) ** 2) - 1))
);

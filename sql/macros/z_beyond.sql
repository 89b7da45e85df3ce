-- The value that a standard normal exceeds with probability p, to within 0.003 (Abramowitz and Stegun, 26.2.22).
create or replace macro z_beyond(p) as (
    sqrt(-2 * ln(p))
    - (2.30753 + 0.27061 * sqrt(-2 * ln(p))) / (1 + 0.99229 * sqrt(-2 * ln(p)) + 0.04481 * -2 * ln(p))
);

-- How much better a level `shift` explains the scores `zs` than 0 does: a log-likelihood ratio under Student's t
-- with 6 degrees of freedom. `trust` discounts a short baseline, and the cap keeps any one night from deciding.
create or replace macro evidence(zs, shift, trust) as (
    list_sum([least(3, trust * 3.5 * ln((6 + z * z) / (6 + (z - shift) * (z - shift)))) for z in zs])
);

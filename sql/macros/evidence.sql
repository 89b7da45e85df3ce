-- How much better a level `shift` explains the scores `zs` than 0 does: a log-likelihood ratio under Student's t
-- with 16 degrees of freedom. `trust` discounts a short baseline, and the cap keeps any one night from deciding.
create or replace macro evidence(zs, shift, trust) as (
    list_sum([least(2.8, trust * 8.5 * ln((16 + z * z) / (16 + (z - shift) * (z - shift)))) for z in zs])
);

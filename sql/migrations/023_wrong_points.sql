-- True for a status point that is a mismatch. Its value is 0, like that of any failure, but it is worse than those.
alter table staging.points add column is_mismatch boolean;

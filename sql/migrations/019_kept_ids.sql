-- The published ids that differ from what their hash gives. `kind` is series, episode or finding. `derived` is a
-- series' key in hexadecimal, or the id that an episode or a finding would otherwise have.
create table staging.kept_ids (kind varchar, derived varchar, id varchar);

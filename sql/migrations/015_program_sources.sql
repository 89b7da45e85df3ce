alter table raw.program add column source_hash varchar;

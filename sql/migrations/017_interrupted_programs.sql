alter table raw.program add column was_interrupted boolean;

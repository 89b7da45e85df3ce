-- What is wrong with the line after a journal's published bytes, if it is not a record.
alter table raw.published add column damage varchar;

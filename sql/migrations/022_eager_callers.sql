alter table raw.program add column functions.element.called_by varchar;

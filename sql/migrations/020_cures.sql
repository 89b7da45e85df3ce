alter table raw.coverage alter column breaks type struct(
    reason varchar, file varchar, line integer, count integer, detail varchar,
    explanation varchar, cure varchar, seconds double
)[];
alter table raw.coverage alter column recompiles type struct(
    reason varchar, file varchar, line integer, count integer, detail varchar,
    explanation varchar, cure varchar, seconds double
)[];
alter table raw.coverage alter column skipped_frames type struct(
    reason varchar, file varchar, line integer, count integer, detail varchar,
    explanation varchar, cure varchar, seconds double
)[];
alter table raw.program alter column breaks type struct(
    reason varchar, file varchar, line integer, count integer, detail varchar,
    explanation varchar, cure varchar, seconds double
)[];
alter table raw.program alter column recompiles type struct(
    reason varchar, file varchar, line integer, count integer, detail varchar,
    explanation varchar, cure varchar, seconds double
)[];
alter table raw.program alter column skipped_frames type struct(
    reason varchar, file varchar, line integer, count integer, detail varchar,
    explanation varchar, cure varchar, seconds double
)[];
alter table raw.program alter column findings type struct(
    kind varchar, function varchar, rank integer, call bigint, file varchar, line integer,
    detail varchar, cure varchar, count bigint, saved_case varchar, seconds double
)[];

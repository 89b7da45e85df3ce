alter table raw.runs add column revision varchar;
alter table raw.runs add column hardware varchar;
alter table raw.runs add column kind varchar;
alter table raw.runs add column label varchar;
alter table raw.runs add column base_run varchar;
alter table raw.runs add column parent_run varchar;
alter table raw.environment add column interpreter varchar;

create table raw.round (
    run_id varchar, stage varchar, case_id varchar, number integer,
    base struct(eager_ms double[], compiled_ms double[], disturbed boolean, measures map (varchar, double)),
    head struct(eager_ms double[], compiled_ms double[], disturbed boolean, measures map (varchar, double))
);

create table raw.confirmation (
    run_id varchar, position bigint, case_id varchar, metric varchar, verdict varchar,
    good_run varchar, measured_run varchar,
    change double, change_low double, change_high double, rounds integer, detail varchar
);

create table raw.step (
    run_id varchar, position bigint, version varchar, rank integer, verdict varchar,
    measured_run varchar, reused boolean, detail varchar
);

create table raw.bisected (
    run_id varchar, good varchar, bad varchar, case_id varchar, metric varchar, finding varchar,
    last_good varchar, first_bad varchar, untested varchar[], last_good_run varchar, first_bad_run varchar,
    code_diff varchar, detail varchar
);

-- One row per imported run, case and stage of the file that it came from. A null status: the file gave no verdict.
create table raw.imported (
    run_id varchar, stage varchar, case_id varchar, model varchar, suite varchar,
    mode varchar, dtype varchar, variant varchar, batch_size bigint, planned_only boolean,
    status varchar, detail varchar, measures map (varchar, double)
);

create table raw.accepted (episode varchar, position bigint, accepted_at timestamptz, note varchar);

-- One row per imported run and case, with what all its files measured.
create table staging.imported (run_id varchar, case_id varchar, measures map (varchar, double));

-- The runs that have been judged. Within a track, `night` rises with the time at which they started.
create table staging.nights (night integer, run_id varchar, track varchar, started_at timestamptz);

-- `machine` and `input_shapes` are null for a metric that does not depend on them.
create table staging.series (
    series_id integer, series_key uhugeint, first_night integer, track varchar, device varchar, case_id varchar,
    model varchar, mode varchar, dtype varchar, variant varchar, metric varchar, machine varchar, input_shapes varchar
);

-- `code` stands for the model's source and its generated code. `expected` and `sigma` are from earlier nights.
create table staging.points (
    night integer, series_id integer, value double, batch_size bigint, code ubigint, expected float, sigma float
);

-- How slow each machine is, as a logarithm that starts at 0 and takes a step when everything on it moves together.
create table staging.machine_levels (
    night integer, track varchar, device varchar, machine varchar,
    level double, step double, models integer, code_known boolean
);

-- `direction` is 1 for worse and -1 for better. `verdict` is raised, suspect, flaky or environment.
-- All but a suspect start a new level of their series, which holds the latest `span` points and begins on `level_from`.
create table staging.changes (
    night integer, series_id integer, direction integer, verdict varchar, rule varchar,
    baseline double, value double, sigma double, machine_level double,
    last_before integer, first_after integer, level_from integer, span integer
);

-- The night on which a raised change was undone.
create table staging.endings (series_id integer, night integer, ended integer);

-- What differed across a raised change.
create table staging.causes (
    series_id integer, night integer, batch_size bigint, status varchar, detail varchar,
    changed_packages varchar[], source_changed boolean, code_changed boolean
);

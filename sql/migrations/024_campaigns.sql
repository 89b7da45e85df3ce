create table raw.campaign (
    run_id varchar, case_id varchar, seed bigint, programs integer, cpu_s double, failures integer, faults integer
);

-- The faults that a run's campaigns found. `definition` is the case as JSON, from which later runs plan it.
create table raw.faults (run_id varchar, case_id varchar, subject varchar, definition varchar);

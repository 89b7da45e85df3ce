-- A kernel's accuracy and samples go into the same tables as a model's.
create table raw.microbench (
    run_id varchar, case_id varchar,
    bytes bigint, flops bigint, footprint_bytes bigint, cache_bytes bigint, copy_gb_per_s double
);

create table raw.export (
    run_id varchar, case_id varchar,
    error_step varchar, input_set integer, abs double, rel double, warning varchar
);

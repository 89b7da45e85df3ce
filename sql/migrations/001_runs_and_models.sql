-- `raw` holds the journal's records as they were written. `staging` holds the steps towards the public views:
-- tables that the scripts in updates/ fill when a run is published, and views.
create schema raw;
create schema staging;

create table raw.published (journal varchar primary key, bytes bigint);

create table raw.runs (
    run_id varchar, started_at timestamptz, track varchar, device varchar, runner varchar, config json,
    torch_version varchar, machine varchar  -- as given to an import, which has no environment
);

create table raw.run_states (run_id varchar, position bigint, changed_at timestamptz, state varchar, detail varchar);

create table raw.cases (
    run_id varchar, case_id varchar, model varchar, spec varchar, suite varchar,
    mode varchar, dtype varchar, variant varchar, parameters json, batch_size bigint, skip varchar
);

create table raw.planned (run_id varchar, stage varchar, case_id varchar);

create table raw.results (
    run_id varchar, stage varchar, case_id varchar,
    status varchar, detail varchar, seconds double, blocked_by varchar, log varchar
);

create table raw.environment (
    run_id varchar, torch_version varchar, torch_git varchar, python varchar, cuda varchar, driver varchar,
    triton varchar, compiler varchar, cpu varchar, cores integer, gpu varchar, threads integer,
    affinity varchar, allocator varchar, packages map (varchar, varchar), image varchar
);

create table raw.load (
    run_id varchar, case_id varchar, parameters bigint, input_shapes varchar, batch_size bigint, source_hash varchar
);

create table raw.coverage (
    run_id varchar, case_id varchar,
    graphs integer, graph_calls integer, captured_ops integer, total_ops integer, captured_us double, total_us double,
    calls_captured integer, unique_graphs integer, autograd_captures integer, autograd_compiles integer,
    breaks struct(reason varchar, file varchar, line integer, count integer, detail varchar)[],
    recompiles struct(reason varchar, file varchar, line integer, count integer, detail varchar)[],
    skipped_frames struct(reason varchar, file varchar, line integer, count integer, detail varchar)[]
);

create table raw.accuracy (
    run_id varchar, stage varchar, case_id varchar,
    kind varchar, tensor varchar, call integer, error double, eager_error double, reference varchar,
    warning varchar, blame varchar, repro varchar
);

create table raw.compilation (
    run_id varchar, stage varchar, case_id varchar, cache varchar,
    seconds double, dynamo_s double, aot_autograd_s double, inductor_s double, native_s double, queued double,
    kernels integer, fingerprint varchar, fallbacks map (varchar, integer), cudagraph_skips integer, code varchar
);

create table raw.performance (
    run_id varchar, stage varchar, case_id varchar,
    eager_peak_mb double, compiled_peak_mb double, warning varchar, trace varchar
);

-- Of the latest runs only. The journal keeps them all.
create table raw.samples (
    run_id varchar, stage varchar, case_id varchar, process integer,
    eager_ms double[], compiled_ms double[], calls_per_sample integer, recompiles integer,
    load double, steal double, gpu_clock_mhz double, gpu_throttle varchar, disturbed varchar
);

-- One row per run and timed case. A `noise` is the standard error of the logarithm.
create table staging.timings (
    run_id varchar, stage varchar, case_id varchar,
    eager_ms double, compiled_ms double, speedup double, speedup_low double, speedup_high double,
    processes bigint, pairs integer, recompiles integer, disturbed boolean,
    eager_noise float, compiled_noise float, speedup_noise float
);

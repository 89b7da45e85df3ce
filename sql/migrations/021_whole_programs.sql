alter table raw.runs add column is_eager boolean;
alter table raw.round add column seconds double;

alter table raw.program add column step_ms double;
alter table raw.program add column speedup double;
alter table raw.program alter column functions type struct(
    function varchar, file varchar, line integer, rank integer,
    calls bigint, checked_calls bigint, checked_gradients bigint, wrong_calls bigint, refused_calls bigint,
    eager_calls bigint, graph_breaks integer, recompiles integer, limit_call bigint,
    compile_s double, last_compile_call bigint, last_compile_at_s double, checking_s double,
    cache_hits integer, cache_misses integer, eager_ms double, compiled_ms double, speedup double
)[];

alter table raw.tuning alter column candidates type struct(
    candidate varchar, status varchar, detail varchar, code varchar, variant_table varchar, cold_compile_s double,
    speedups double[], eager_ms double[], is_measured_again boolean, chosen boolean, totals_s double[]
)[];

create table raw.numbers (
    run_id varchar, case_id varchar, is_decided boolean, is_expected boolean, detail varchar,
    divergences struct(rank integer, step bigint, file varchar, line integer, tensor varchar, detail varchar)[]
);

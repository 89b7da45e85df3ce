-- One row per metric that is judged.
--   worse        1 if a rise is bad, -1 if a fall is.
--   kind         exact, or noisy: time (moves with the machine), paired (a ratio of interleaved times), memory, error.
--   min_change   the smallest share worth raising. The config's `[regressions.min_change]` overrides it.
--   min_amount   the smallest difference worth raising, in the metric's own unit.
--   usual_noise  the spread from night to night that is assumed until a series has shown its own.
--   leap         the factor from which one night can be enough.
create or replace view metrics as
select
    given.metric,
    given.stage,
    given.kind,
    given.worse,
    given.min_change::double as min_change,
    given.min_amount::double as min_amount,
    given.usual_noise::double as usual_noise,
    given.leap::double as leap
from (
    values
    ('environment_status', 'environment', 'exact', -1, 0, 0, null, null),
    ('load_status', 'load', 'exact', -1, 0, 0, null, null),
    ('coverage_status', 'coverage', 'exact', -1, 0, 0, null, null),
    ('accuracy_status', 'accuracy', 'exact', -1, 0, 0, null, null),
    ('performance_status', 'performance', 'exact', -1, 0, 0, null, null),
    ('microbench_status', 'microbench', 'exact', -1, 0, 0, null, null),
    ('exporters_status', 'exporters', 'exact', -1, 0, 0, null, null),
    ('graph_breaks', 'coverage', 'exact', 1, 0, 0, null, null),
    ('recompiles', 'coverage', 'exact', 1, 0, 0, null, null),
    ('pct_ops', 'coverage', 'exact', -1, 0, 0.000001, null, null),
    ('error', 'accuracy', 'error', 1, 1, 0.000001, 0.3, 10),
    ('compiled_ms', 'performance', 'time', 1, 0.02, 0, 0.1, 1.75),
    ('eager_ms', 'performance', 'time', 1, 0.02, 0, 0.1, 1.75),
    ('speedup', 'performance', 'paired', -1, 0.02, 0, 0.06, 1.75),
    ('cold_compile_s', 'performance', 'time', 1, 0.05, 0.5, 0.14, 2),
    ('warm_compile_s', 'performance', 'time', 1, 0.05, 0.2, 0.14, 2),
    ('compiled_peak_mb', 'performance', 'memory', 1, 0.02, 0.5, 0.03, 1.25),
    ('eager_peak_mb', 'performance', 'memory', 1, 0.02, 0.5, 0.03, 1.25),
    ('kernel_ms', 'microbench', 'time', 1, 0.02, 0, 0.1, 1.75)
) as given (metric, stage, kind, worse, min_change, min_amount, usual_noise, leap);

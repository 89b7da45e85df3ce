-- What one side of a round measured for a metric, if anything.
create or replace macro round_value(reading, metric) as (
    case
        when metric in ('compiled_ms', 'kernel_ms') then list_median(reading['compiled_ms'])
        when metric = 'eager_ms' then list_median(reading['eager_ms'])
        when metric = 'speedup'
            then list_median([pair[1] / pair[2] for pair in list_zip(reading['eager_ms'], reading['compiled_ms'])])
        else reading['measures'][metric]
    end
);
